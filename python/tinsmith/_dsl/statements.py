"""Translates statements: one pass over one function."""

from __future__ import annotations

import ast
import contextlib
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._errors import CompileError
from . import intrinsics, limits, memory, operators
from .body import Body, Line
from .conversions import convert
from .expressions import Expressions, symbol_of, unsupported
from .ranges import Range
from .refusal import Refusal
from .source import Source, names_in
from .values import NONE, Constant, Scalar, Tuple, Value, parts, scalar
from .variables import Bindings, Knowledge, Variables

if TYPE_CHECKING:
    from .unit import Unit


@dataclass
class _Loop:
    """The names' bindings at each way out of its body."""

    breaks: list[Bindings | None] = field(default_factory=list)
    continues: list[Bindings | None] = field(default_factory=list)
    is_unrolled: bool = False


class Statements:
    def __init__(self, source: Source, body: Body, knowledge: Knowledge, unit: Unit):
        self.returned: Value | None = None
        """What the last `return` gave. All give alike: nothing, a number, or a tuple of numbers."""
        self.result_names: list[str] = []
        """The parameters through which a tuple is returned."""
        self._source = source
        self._body = body
        self._knowledge = knowledge
        self._variables = Variables(knowledge, body)
        self._expressions = Expressions(source, body, self._variables, unit)
        self._loops: list[_Loop] = []
        self._is_reached = True

    def translate(self, arguments: Sequence[Value]) -> None:
        tree = self._source.tree
        with self._source.blaming(tree):
            for parameter, value in zip(self._source.parameters, arguments, strict=True):
                if parameter.arg in self._source.assigned:
                    self._variables.assign(parameter.arg, parameter, value)
                else:
                    self._variables.bindings[parameter.arg] = value
        try:
            self._sequence(tree.body)
        except CompileError as error:
            if (name := self._expressions.unassigned) is None:
                raise
            # Its stand-in was a number, which may be all that is wrong.
            hint = f"if {name.id} is an array or a tuple, make it before the branch or loop"
            raise CompileError(f"{error}\n  {hint}") from None
        if self._is_reached and self.returned not in (None, NONE):
            raise self._source.error(tree.body[-1], f"{tree.name} may end without a return value")
        unassigned = self._expressions.unassigned
        if unassigned is not None and not self._knowledge.has_grown:
            raise self._source.error(unassigned, f"{unassigned.id} is read before it is assigned")

    def _sequence(self, statements: Sequence[ast.stmt]) -> None:
        outer = self._body.place
        for statement in statements:
            if not self._is_reached:
                break
            with self._source.blaming(statement), self._body.budget.nested():
                self._body.place = self._source.place(statement)
                self._body.nodes += 1
                self._statement(statement)
                if self._body.nodes > limits.INLINED_NODES:
                    raise Refusal(
                        f"a kernel may have at most {limits.INLINED_NODES} syntax nodes "
                        "with its calls inlined"
                    )
        self._body.place = outer

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                self._assign(targets, value)
            case ast.AnnAssign(target=target, value=value) if value is not None:
                self._assign([target], value)
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(value=value):
                self._expressions.value(value)
            case ast.If():
                self._if(node)
            case ast.While(orelse=[]):
                self._while(node)
            case ast.For(orelse=[]):
                self._for(node)
            case ast.While() | ast.For():
                raise Refusal("a loop's `else` is not supported in a kernel")
            case ast.Break() | ast.Continue() if self._loops[-1].is_unrolled:
                raise Refusal("a loop over a tuple takes no `break` or `continue`: use `if`")
            case ast.Break():
                self._leave("break;", self._loops[-1].breaks)
            case ast.Continue():
                self._leave("continue;", self._loops[-1].continues)
            case ast.Return(value=value):
                self._return(NONE if value is None else self._expressions.value(value))
            case ast.Assert(test=test):
                holds = self._expressions.value(test, as_condition=True)
                if not isinstance(holds, Constant):
                    raise Refusal("`assert` can test only what is known at compile time")
                if not holds.value:
                    raise Refusal(f"the assertion fails: {ast.unparse(test)}")
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise unsupported(node)

    def _assign(self, targets: Sequence[ast.expr], node: ast.expr) -> None:
        body, first = self._body, targets[0]
        body.target = first.id if isinstance(first, ast.Name) else "array"
        value = self._expressions.value(node)
        if isinstance(first, ast.Name) and len(targets) == 1:
            value = body.reclaimed(value)
        elif isinstance(first, ast.Tuple | ast.List):
            value = Tuple(intrinsics.items_of(body, value))
        if len(targets) > 1 or isinstance(value, Tuple):
            # One store must not change what a later one stores.
            nodes = (part for target in targets for part in ast.walk(target))
            if any(isinstance(part, ast.Subscript) for part in nodes):
                value = body.settled(value, names_too=bool(names_in(*targets) & names_in(node)))
            elif len(targets) > 1 or names_in(*targets) & names_in(node):
                value = body.settled(value, names_too=True)
        for target in targets:
            self._store(target, value)

    def _store(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(id=name):
                self._variables.assign(name, target, value)
            case ast.Subscript():
                held = [value]
                cell = self._cell(target, held)
                memory.store(self._body, cell, held[0])
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                items = intrinsics.items_of(self._body, value)
                if len(items) != len(targets):
                    raise Refusal(f"{len(items)} values can't be unpacked into {len(targets)}")
                for each, item in zip(targets, items, strict=True):
                    self._store(each, item)
            case _:
                raise Refusal("only a name or an element can be assigned to in a kernel")

    def _cell(self, target: ast.Subscript, earlier: list[Value]) -> memory.Cell:
        earlier.append(self._expressions.after(earlier, target.value))
        index = self._expressions.after(earlier, target.slice)
        return memory.locate_cell(self._body, earlier.pop(), index)

    def _update(self, node: ast.AugAssign) -> None:
        if not isinstance(node.target, ast.Subscript):
            name = ast.unparse(node.target)
            if self._variables.is_only_assigned_at(name, node.target):
                raise Refusal(f"{name} is read before it is assigned")
            left, right = self._expressions.values([node.target, node.value])
            self._store(node.target, operators.binary(left, symbol_of(node.op), right))
            return
        cell = self._cell(node.target, [])
        held = [cell.offset, memory.load(cell)]
        right = self._expressions.after(held, node.value)
        result = operators.binary(held[1], symbol_of(node.op), right)
        memory.store(self._body, cell._replace(offset=held[0]), result)

    def _if(self, node: ast.If) -> None:
        body, variables = self._body, self._variables
        condition = self._expressions.value(node.test, as_condition=True)
        if isinstance(condition, Constant):
            self._sequence(node.body if condition.value else node.orelse)
            return
        before = variables.fork()
        body.emit(f"if ({scalar(condition).code}) {{")
        with variables.block():
            self._sequence(node.body)
        taken = self._here()
        self._resume([before])
        with variables.block(), body.aside() as other:
            self._sequence(node.orelse)
        if _is_one_if(other):
            body.lines += [Line("} else " + other[0].text, other[0].place), *other[1:-1]]
        elif other:
            body.emit("} else {")
            body.lines += other
        body.emit("}")
        self._resume([taken, self._here()])

    def _while(self, node: ast.While) -> None:
        body = self._body
        with self._loop(node) as loop:
            with body.aside() as lines:
                condition = self._expressions.value(node.test, as_condition=True)
            if condition != Constant(True):
                loop.breaks.append(self._variables.fork())
            body.emit(f"while ({'true' if lines else scalar(condition).code}) {{")
            if lines:
                body.lines += lines
                body.emit(f"if ({scalar(operators.logical_not(condition)).code}) break;")
            self._is_reached = condition != Constant(False)

    def _for(self, node: ast.For) -> None:
        steps = self._range(node.iter, self._source.assigned_in(node))
        if steps is None:
            return self._for_each(node)
        if not isinstance(node.target, ast.Name):
            raise Refusal("a `for` over a range takes one name")
        body, name = self._body, node.target.id
        if steps.trips == 0:
            return
        nodes_before = body.nodes
        with self._loop(node) as loop:
            loop.breaks.append(self._variables.fork())
            header = len(body.lines)
            counter = self._variables.counter(name, node.target, steps.type, steps.counter_type.msl)
            body.emit(steps.header(hidden := counter or body.names.new(f"{name}_next")))
            if counter is None:
                value = convert(Scalar(steps.counter_type, hidden), steps.type)
                self._variables.assign(name, node.target, value)
        unrolled = (body.nodes - nodes_before) * (steps.trips or 0)
        if 0 < unrolled <= limits.UNROLLED_NODES and (steps.trips or 0) <= limits.UNROLLED_TRIPS:
            body.lines.insert(header, Line("#pragma unroll", body.place))
            body.nodes = nodes_before + unrolled

    def _for_each(self, node: ast.For) -> None:
        """The body is written once for each item, so that a constant stays one."""
        items = self._body.settled(self._expressions.value(node.iter), "item", names_too=True)
        if not isinstance(items, Tuple):
            raise Refusal("a `for` can go only over a range or a tuple in a kernel")
        self._loops.append(_Loop(is_unrolled=True))
        for turn, item in enumerate(items.items):
            if not self._is_reached:
                break
            # What is learnt of an assignment goes by its node, so each turn has its own.
            copies = self._knowledge.turns
            if (node, turn) not in copies:
                copies[node, turn] = copy.deepcopy(node)
            self._store(copies[node, turn].target, item)
            self._sequence(copies[node, turn].body)
        self._loops.pop()

    def _range(self, node: ast.expr, assigned: set[str]) -> Range | None:
        if isinstance(node, ast.Call) and not node.keywords:
            function = self._expressions.value(node.func)
            if function == Constant(reversed) and len(node.args) == 1:
                with self._body.budget.nested():
                    forwards = self._range(node.args[0], assigned)
                if forwards is None:
                    raise Refusal("only a range can be reversed in a kernel; slice a tuple")
                return forwards.reversed(self._body)
            if function == Constant(range):
                may_change = bool(assigned & names_in(node))
                start, *rest = self._expressions.values(node.args) or [NONE]
                bounds = [self._body.settled(each, "bound", names_too=may_change) for each in rest]
                if not rest:
                    start = self._body.settled(start, "bound", names_too=may_change)
                return Range.of(start, *bounds)
        return None

    @contextlib.contextmanager
    def _loop(self, node: ast.For | ast.While) -> Iterator[_Loop]:
        """The caller opens the loop; then its body is written."""
        assigned, loop = self._source.assigned_in(node), _Loop()
        self._body.budget.spend(len(assigned) // 2)
        self._variables.enter_loop(node, assigned)
        with self._variables.block():
            yield loop
            self._loops.append(loop)
            self._sequence(node.body)
            self._loops.pop()
        self._body.emit("}")
        end = self._variables.merge([self._here(), *loop.continues])
        self._variables.repeat_loop(node, assigned, end)
        self._resume(loop.breaks)

    def _leave(self, text: str, exits: list[Bindings | None]) -> None:
        self._body.emit(text)
        exits.append(self._variables.fork())
        self._is_reached = False

    def _return(self, value: Value) -> None:
        body = self._body
        if body.is_kernel and value != NONE:
            raise Refusal("a kernel returns nothing: write its results to a tensor")
        if self.returned is not None and _form(self.returned) != _form(value):
            raise Refusal("each `return` must give as many numbers as the others")
        is_first, self.returned, self._is_reached = self.returned is None, value, False
        if is_first and self._variables.is_at_top and not body.lines and _is_static(value):
            return
        items = () if value == NONE else value.items if isinstance(value, Tuple) else (value,)
        types = self._knowledge.grow_results([scalar(item).type for item in items])
        codes = [convert(item, type_).code for item, type_ in zip(items, types, strict=True)]
        if not isinstance(value, Tuple):
            body.emit(" ".join(["return", *codes]) + ";")
            return
        self.result_names = self.result_names or [
            body.names.new("result", is_function_wide=True) for _ in items
        ]
        for name, code in zip(self.result_names, codes, strict=True):
            body.emit(f"{name} = {code};")
        body.emit("return;")

    def _here(self) -> Bindings | None:
        return self._variables.bindings if self._is_reached else None

    def _resume(self, paths: Sequence[Bindings | None]) -> None:
        merged = self._variables.merge(paths)
        self._is_reached = merged is not None
        self._variables.bindings = merged or {}


def _is_static(value: Value) -> bool:
    return all(isinstance(part, Constant | Tuple) for part in parts(value))


def _form(value: Value) -> int | None:
    return len(value.items) if isinstance(value, Tuple) else None if value == NONE else -1


def _is_one_if(lines: Sequence[Line]) -> bool:
    depth = 0
    for text, _ in lines[:-1]:
        depth += text.endswith("{") - text.startswith("}")
        if depth == 0:
            return False
    return len(lines) > 1 and lines[0].text.startswith("if (")
