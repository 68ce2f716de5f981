"""Python source for @ts.kernel, made at run time: loading it, and making it up at random."""

import ast
import copy
import itertools
import random
import textwrap

HEADER = "import math\nimport numpy as np\nimport tinsmith as ts\n"

_serials = itertools.count()


def load(folder, text, stem="module"):
    """Runs the text from a file, so that its functions have source; gives its names."""
    path = folder / f"{stem}{next(_serials)}.py"
    path.write_text(HEADER + textwrap.dedent(text), encoding="utf-8")
    names = {"__name__": stem, "__file__": str(path)}
    exec(compile(path.read_text(encoding="utf-8"), path, "exec"), names)
    return names


def _checked(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


class _CheckResults(ast.NodeTransformer):
    def visit(self, node):
        node = self.generic_visit(node)
        if isinstance(node, ast.AugAssign):
            value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
            return ast.Assign([node.target], self._wrapped(value))
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple):
            # From a tuple, Python 3.11.2 gives `a, a = x, y` the wrong one.
            node.value = ast.List(node.value.elts, ast.Load())
        return self._wrapped(node) if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call) else node

    def _wrapped(self, node):
        return ast.Call(ast.Name("_checked", ast.Load()), [node], [])


def within_64_bits(text):
    """The text's names, where any operator raises if its result would not fit an int64."""
    names = {"_checked": _checked}
    tree = ast.fix_missing_locations(_CheckResults().visit(ast.parse(text)))
    exec(compile(tree, "<reference>", "exec"), names)
    return names


class RandomCode:
    """Integer functions of a, b, c and d that always end."""

    PARAMETERS = ("a", "b", "c", "d")
    CONSTANTS = (0, 1, 2, 3, 7, -1, -5, 255, 2**16, 2**31 - 1, -(2**31), 2**31, 2**32, -(2**40))

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._loops = itertools.count()

    def expression(self, names, depth):
        pick = self._random.choice
        if depth == 0:
            return pick(names) if self._random.random() < 0.7 else f"({pick(self.CONSTANTS)})"
        x, y, z = (self.expression(names, self._random.randrange(depth)) for _ in range(3))
        name, order = pick(names), ("<", "<=", "==", "!=", ">", ">=")
        count = pick([f"({y} % 70)", f"({y} & 7)", "1", "31", "33"])
        return pick(
            [
                *[f"({x} {pick('+-&|^')} {y})"] * 3,
                f"({x} * {name})",
                f"({x} {pick(['//', '%'])} {pick([name, f'({y} or -3)', '7', '(-4)', '(2**31)'])})",
                f"({name} {pick(['<<', '>>'])} {count})",
                f"({name} ** {pick(['2', '3', f'({y} & 3)'])})",
                f"({pick(['-', '+', 'not '])}{x})",
                f"(~int({x}))",
                f"({x} {pick(order)} {y})",
                f"({x} {pick(order)} {y} {pick(order)} {z})",
                f"({x} {pick(['and', 'or'])} {y})",
                f"({x} if {y} else {z})",
                f"{pick(['min', 'max'])}({x}, {y})",
                f"abs({name})",
                f"({x}, {y}, {z})[{name} % 5 - 2]",
            ]
        )

    def formula(self, name):
        return f"def {name}(a, b, c, d):\n    return {self.expression(self.PARAMETERS, 4)}\n"

    def program(self, name):
        start = ["p, q = 0, 1", *self._block([*self.PARAMETERS, "p", "q"], 3, False)]
        lines = [*start, "return p ^ q * 3 ^ a ^ b"]
        return f"def {name}(a, b, c, d):\n" + "".join(f"    {line}\n" for line in lines)

    def _block(self, names, depth, is_in_loop):
        count = self._random.randint(2, 3)
        return [line for _ in range(count) for line in self._statement(names, depth, is_in_loop)]

    def _statement(self, names, depth, is_in_loop):
        pick = self._random.choice
        x, y = (self.expression(names, self._random.randrange(3)) for _ in range(2))
        target, other = pick(names), pick(names)

        def block(is_loop=is_in_loop):
            return [f"    {line}" for line in self._block(names, depth - 1, is_loop)]

        match self._random.randrange(9 if depth else 5):
            case 0:
                return [f"{target} = {x}"]
            case 1 | 2:
                return [f"{target} {pick('++-^')}= {x}"]
            case 3:
                return [f"{target}, {other} = {other}, {x}"]
            case 4:
                leave = pick(["break", "continue"]) if is_in_loop else f"return {y}"
                return [f"if {x} % 3 == 1:", f"    {leave}"]
            case 5:
                return [f"if {x} & 1:", *block(), f"elif {y}:", *block(), "else:", *block()]
            case 6:
                fuel = f"fuel{next(self._loops)}"
                head = [f"{fuel} = 3", f"while {fuel} and {x} != 1:", f"    {fuel} -= 1"]
                return [*head, *block(True)]
        step = pick(["1", "2", "-1", "-3", f"{other} % 5 - 2 or 1"])
        steps = f"range({x} % 7 - 3, {y} % 9 - 4, {step})"
        steps = pick([steps, steps, f"reversed({steps})", f"range({other} & 3)", "range(2)"])
        return [f"for {target} in {steps}:", *block(True)]

    def mutated(self, text):
        """With a few of its expressions or statements swapped for others."""
        tree = ast.parse(text)
        donors = [*ast.walk(ast.parse(text)), *ast.walk(ast.parse(_ODDITIES))]
        functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
        for _ in range(self._random.randint(1, 3)):
            inner = self._random.choice(functions).body
            nodes = [node for each in inner for node in ast.walk(each)]
            victim = self._random.choice([n for n in nodes if isinstance(n, ast.expr | ast.stmt)])
            kind = ast.expr if isinstance(victim, ast.expr) else ast.stmt
            donor = self._random.choice([node for node in donors if isinstance(node, kind)])
            victim.__class__, victim.__dict__ = type(donor), vars(copy.deepcopy(donor))
        return ast.unparse(tree)


_ODDITIES = """
(), [1], {2: 3}, "s", b"", None, ..., 1j, 1e400, -1, 0, 10**30, True, 9**9**9, 1 << -1, 0.5 ** -2000
ts.float16, ts.float64, np.float32, ts.softmax, math, math.nan, print, range, len, ts.barrier()
(lambda: 0), f"{x}", x.shape[5], x.T, x[()], x[0, 0, 0], x @ x, x is x, 1 in x, min(), range()
math.log(0), math.floor(math.inf), round(1.5, 2), ts.local_array(0, int), ts.gelu(1, approximate=2)
(-8) ** 0.5, "a" < 1, float("inf"), sum(x.shape), tuple(x), ts.cast(1, "nothing"), x.shape[::0]
import os
del x
raise ValueError
x.size = 1
a, *b = x.shape
with x: pass
"""
