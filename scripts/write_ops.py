"""Writes the files that follow from csrc/op_table.h. With --check, fails if any is out of date."""

from __future__ import annotations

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
}
DTYPES = {
    "storage": "All",
    "arithmetic": "All but float64",
    "numbers": "Integers, floats",
    "to_float": "Floats; others give float32",
    "floats": "Floats",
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
        return {"choice": f'"{self.usual}"', "flag": "False"}.get(self.kind, self.usual)

    @property
    def annotation(self) -> str:
        plain = f'Literal["{self.usual}", "{self.other}"]' if self.other else TYPES[self.kind][0]
        return plain + " | None" * (self.usual == "None")

    @property
    def in_c(self) -> str:
        is_axes = (self.kind, self.name) == ("dims", "axis")
        return TYPES[self.kind][1].format("axes" if is_axes else self.name)


class Op(NamedTuple):
    name: str
    domain: str
    flags: set[str]
    summary: str
    parameters: tuple[Parameter, ...]

    @property
    def has_out(self) -> bool:
        return all(each.kind != "target" for each in self.parameters)

    def signature(self, *, is_typed: bool) -> str:
        words = []
        out = [Parameter("target", "out", "None", is_named=True)] * self.has_out
        for each in (*self.parameters, *out):
            if each.is_named and "*" not in words:
                words.append("*")
            default = f"={each.default}" if each.default else ""
            words.append(each.name + f": {each.annotation}" * is_typed + default)
        return f"{self.name}({', '.join(words)})"

    @property
    def prototype(self) -> str:
        words = ["ts_stream* stream", *(each.in_c for each in self.parameters)]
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

    words = Words({kind: partial(Parameter, kind) for kind in TYPES})
    words.update(
        FAMILY=lambda *fields: families.append(Family(fields[0], fields[1], fields[2], [])),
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
                if each.usual == "None" and each.kind != "dims"
            ]
            nulls = f" {' and '.join(optional)} may be NULL." if optional else ""
            yield f"/* {op.summary}{nulls} */\n{op.prototype};"
    yield ""


def c_functions(families: list[Family]) -> Iterator[str]:
    yield f"// Part of ops.cpp. {NOTICE}\n// clang-format off"
    for op in (op for family in families for op in family.without("own_c_function")):
        names = [", ".join(re.findall(r"(\w+)(?:,|$)", each.in_c)) for each in op.parameters]
        given = ", ".join(f"{{{each}}}" if "," in each else each for each in names)
        call = f"run(Op::{op.name}, stream, {{{given}}}{', out' * op.has_out})"
        yield f"{op.prototype} {{ return {call}; }}"


def python_functions(families: list[Family]) -> Iterator[str]:
    yield f'"""The ops. {NOTICE}"""\n\n# fmt: off\n# ruff: noqa: E501, I001, RUF022'
    yield "from __future__ import annotations\nfrom collections.abc import Iterable, Sequence"
    yield "from typing import Literal\nfrom ._core import Tensor"
    yield "from ._operands import Operand, Out, op, run"
    ops = [op for family in families for op in family.without("only_in_c")]
    yield f"\n__all__ = {[op.name for op in ops]}"
    for op in ops:
        yield f"\n@op\ndef {op.signature(is_typed=True)} -> {'Tensor' if op.has_out else None}:"
        yield docstring(op.summary)
        yield f'    {"return " * op.has_out}run("{op.name}", locals())'


def reference_page(families: list[Family]) -> Iterator[str]:
    yield f"# Op reference\n\n<!-- {NOTICE} -->\n"
    yield "[Ops](ops.md) has the rules that they all share. In C, each is `ts_` and its name."
    for family in families:
        yield f"\n## {family.title}\n" + f"\n{family.note}\n" * bool(family.note)
        yield "| Op | Dtypes | Result |\n|---|---|---|"
        for op in family.without("only_in_c"):
            summary = op.summary.replace("\n\n", " ").replace("|", r"\|")
            yield f"| `{op.signature(is_typed=False)}` | {DTYPES[op.domain]} | {summary} |"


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
