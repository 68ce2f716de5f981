"""Writes the files that follow from csrc/op_table.h. With --check, fails if any is out of date."""

from __future__ import annotations

import ast
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CLANG_FORMAT = str(Path(sys.executable).with_name("clang-format"))
NOTICE = "`make generate` writes this from csrc/op_table.h."
REGION = re.compile(
    r"(`make generate` writes from here\..*?\n).*?(^.{2,3}It stops here)", re.S | re.M
)

# By a parameter's kind: its type in Python, and its declaration in C.
TENSOR_IN_C = "const ts_tensor* {}"
TYPES = {
    **dict.fromkeys(["value", "tensor", "indices"], ("Operand", TENSOR_IN_C)),
    "target": ("Out", TENSOR_IN_C),
    "tensors": ("Iterable[Operand]", "ts_tensor* const* {}, size_t count"),
    "integer": ("int", "int64_t {}"),
    "axis_or_flat": ("int | None", "int64_t {}"),
    "dims": ("int | Sequence[int]", "const int64_t* {}, size_t count"),
    **dict.fromkeys(["real", "number"], ("float", "double {}")),
    **dict.fromkeys(["flag", "choice"], ("bool", "bool {}")),
    "text": ("str", "const char* {}"),
    "dtype": ("DTypeLike", ""),
    "targets": ("tuple[Out, ...]", ""),
}
DTYPES = {
    "storage": "All",
    "arithmetic": "All but float64",
    "numbers": "Integers, floats",
    "to_float": "Floats; others give float32",
    "floats": "Floats",
    "integers": "Integers",
    "bits": "Integers, booleans",
    "booleans": "Booleans",
}


@dataclass(frozen=True)
class Parameter:
    kind: str
    name: str
    usual: str | None = None
    other: str | None = None
    is_named: bool = False

    @property
    def default(self) -> str | None:
        return {"choice": f'"{self.usual}"', "flag": self.usual or "False"}.get(
            self.kind, self.usual
        )

    @property
    def annotation(self) -> str:
        plain = f'Literal["{self.usual}", "{self.other}"]' if self.other else TYPES[self.kind][0]
        return plain + " | None" * (self.usual == "None" and "None" not in plain)

    @property
    def in_c(self) -> str:
        is_axes = (self.kind, self.name) == ("dims", "axis")
        name = f"is_{self.other}" if self.other else "axes" if is_axes else self.name
        return TYPES[self.kind][1].format(name)


class Op(NamedTuple):
    name: str
    domain: str
    flags: set[str]
    summary: str
    parameters: tuple[Parameter, ...]
    results: tuple[str, ...] = ()

    @property
    def gives(self) -> str:
        several = self.name.title().replace("_", "")
        return several if self.results else "Tensor" if self.has_out else "None"

    @property
    def in_c(self) -> list[str]:
        """The declarations. Where there are two lists, each count has its list's name."""
        count = "size_t count"
        if sum(count in each.in_c for each in self.parameters) < 2:
            return [each.in_c for each in self.parameters]
        return [each.in_c.replace(count, f"size_t {each.name}_count") for each in self.parameters]

    @property
    def has_out(self) -> bool:
        return all(each.kind != "target" for each in self.parameters)

    @property
    def quantized(self) -> str | None:
        """The parameter that may be a QuantizedTensor."""
        if "takes_quantized" not in self.flags:
            return None
        return "w" if any(each.name == "w" for each in self.parameters) else "x"

    def signature(self, *, is_typed: bool) -> str:
        words = []
        dtype = [Parameter("dtype", "dtype", "None", is_named=True)] * ("takes_dtype" in self.flags)
        out = Parameter("targets" if self.results else "target", "out", "None", is_named=True)
        for each in (*self.parameters, *dtype, *[out] * self.has_out):
            if each.is_named and "*" not in words:
                words.append("*")
            default = f"={each.default}" if each.default else ""
            also = " | QuantizedTensor" * (each.name == self.quantized)
            words.append(each.name + f": {each.annotation}{also}" * is_typed + default)
        return f"{self.name}({', '.join(words)})"

    @property
    def prototype(self) -> str:
        words = ["ts_stream* stream", *self.in_c]
        return f"ts_status ts_{self.name}({', '.join(words + ['ts_tensor** out'] * self.has_out)})"


class Family(NamedTuple):
    name: str
    title: str
    note: str
    ops: list[Op]

    def without(self, flag: str) -> list[Op]:
        return [op for op in self.ops if flag not in op.flags]


class Words(dict[str, Any]):
    """Any other word stands for itself, in a set, so that | joins flags."""

    def __missing__(self, word: str) -> set[str]:
        return {word}


def read_table() -> list[Family]:
    """A row is also a call in Python."""
    families: list[Family] = []

    def add_op(name: str, _function: Any, _functor: Any, domain: Any, *rest: Any) -> None:
        families[-1].ops.append(Op(name, domain.pop(), rest[0], rest[1], rest[2:]))

    def name_results(_: str, *names: str) -> None:
        families[-1].ops[-1] = families[-1].ops[-1]._replace(results=names)

    def add_family(name: str, title: str, note: str) -> None:
        families.append(Family(name, title, note, []))

    words = Words({kind: partial(Parameter, kind) for kind in TYPES})
    words.update(
        FAMILY=add_family,
        COMPOSITIONS=add_family,
        RESULTS=name_results,
        OP=add_op,
        ELEMENTWISE=add_op,
        STEP=str,
        maybe=partial(replace, usual="None"),
        named=partial(replace, is_named=True),
    )
    columns = (ROOT / "csrc/core/op.h").read_text(encoding="utf-8")
    for name, value in re.findall(r"constexpr OpParameter (\w+) = (.*);", columns):
        words[name] = eval(value, {}, words)
    rows = re.sub(r"(?m)^(//|#).*", "", (ROOT / "csrc/op_table.h").read_text(encoding="utf-8"))
    exec(re.sub(r"(?m)^([A-Z]+)\((\w+)", r'\1("\2"', rows), {}, words)
    return families


def docstring(text: str) -> str:
    filled = "\n\n".join(textwrap.fill(part, 90) for part in text.split("\n\n"))
    return textwrap.indent(f'"""{filled}"""', "    ")


def c_prototypes(families: list[Family]) -> Iterator[str]:
    for family in families:
        if ops := family.without("own_c_function"):
            yield f"\n/* {family.title}. {family.note} */\n"
        for op in ops:
            optional = [
                f"`{each.name}`"
                for each in op.parameters
                if each.usual == "None" and each.kind not in ("dims", "axis_or_flat")
            ]
            nulls = f" {' and '.join(optional)} may be NULL." if optional else ""
            outs = f" `out` is an array: {', '.join(op.results)}." if op.results else ""
            yield f"/* {op.summary}{nulls}{outs} */\n{op.prototype};"
    yield ""


def c_functions(families: list[Family]) -> Iterator[str]:
    yield f"// Part of ops.cpp. {NOTICE}\n// clang-format off"
    for op in (op for family in families for op in family.without("own_c_function")):
        names = [", ".join(re.findall(r"(\w+)(?:,|$)", each)) for each in op.in_c]
        given = ", ".join(f"{{{each}}}" if "," in each else each for each in names)
        call = f"run(Op::{op.name}, stream, {{{given}}}{', out' * op.has_out})"
        yield f"{op.prototype} {{ return {call}; }}"


def python_functions(families: list[Family]) -> Iterator[str]:
    yield f'"""The ops. {NOTICE}"""\n\n# fmt: off\n# ruff: noqa: E501, I001, RUF022'
    yield "from __future__ import annotations\nfrom collections.abc import Iterable, Sequence"
    yield "from typing import TYPE_CHECKING, Literal, NamedTuple\nfrom ._core import Tensor"
    yield "from ._dtypes import DTypeLike\nfrom ._operands import Operand, Out, op, op_giving, run"
    yield "if TYPE_CHECKING:\n    from ._quantized import QuantizedTensor"
    ops = [op for family in families for op in family.without("only_in_c")]
    yield f"\n__all__ = {[op.name for op in ops if 'own_python_function' not in op.flags]}"
    for op in ops:
        if op.results:
            yield f"\nclass {op.gives}(NamedTuple):"
            yield from (f"    {name}: Tensor" for name in op.results)
        yield f"\n@op_giving({op.gives})" if op.results else "\n@op"
        yield f"def {op.signature(is_typed=True)} -> {op.gives}:"
        yield docstring(op.summary)
        call = f'run("{op.name}", locals())'
        made = f"{op.gives}(*{call})" if op.results else call
        yield f"    {'return ' * op.has_out}{made}"


def written_by_hand() -> dict[str, str]:
    """The signatures of the public functions that wrap a row's."""
    tree = ast.parse((ROOT / "python/tinsmith/_wrapped.py").read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    return {each.name: f"{each.name}({ast.unparse(each.args)})" for each in functions}


def reference_page(families: list[Family]) -> Iterator[str]:
    yield f"# Op reference\n\n<!-- {NOTICE} -->\n"
    yield "[Ops](ops.md) has the rules that they all share. In C, each is `ts_` and its name."
    by_hand = written_by_hand()
    for family in families:
        yield f"\n## {family.title}\n" + f"\n{family.note}\n" * bool(family.note)
        yield "| Op | Dtypes | Result |\n|---|---|---|"
        for op in family.without("only_in_c"):
            summary = op.summary.replace("\n\n", " ").replace("|", r"\|")
            signature = f"`{by_hand.get(op.name, op.signature(is_typed=False))}`"
            if "own_python_function" in op.flags and op.name not in by_hand:
                signature += ", in C only"
            gives = f" Gives `({', '.join(op.results)})`." if op.results else ""
            is_test = "gives_bool" in op.flags and op.domain == "to_float"
            dtypes = DTYPES["arithmetic" if is_test else op.domain]
            yield f"| {signature} | {dtypes} | {summary}{gives} |"


WRITERS = {
    "csrc/include/tinsmith.h": c_prototypes,
    "csrc/capi/op_functions.h": c_functions,
    "python/tinsmith/_ops.py": python_functions,
    "docs/reference.md": reference_page,
}


def main(is_check: bool) -> int:
    families, stale = read_table(), []
    for name, writer in WRITERS.items():
        path = ROOT / name
        old = path.read_text(encoding="utf-8") if path.exists() else ""
        new = "".join(f"{line}\n" for line in writer(families))
        if region := REGION.search(old):
            new = old[: region.end(1)] + new + old[region.start(2) :]
        if path.suffix == ".h":
            command = [CLANG_FORMAT, f"--assume-filename={path}"]
            new = subprocess.check_output(command, input=new, encoding="utf-8")
        if new != old:
            stale.append(name)
            if not is_check:
                path.write_text(new, encoding="utf-8")
    if stale:
        print("Out of date; run `make generate`:" if is_check else "Wrote:", *stale)
    return int(is_check and bool(stale))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] == ["--check"]))
