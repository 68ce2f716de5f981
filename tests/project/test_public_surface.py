"""Programs rely on these names, signatures and symbols, so a change to any must show.

`python tests/project/test_public_surface.py` writes the lists anew. Lines may be added to them, and a
signature may gain an optional argument. Any other change breaks a released program.
"""

import argparse
import inspect
import re

import pytest

import tinsmith as ts
import tinsmith.bench
from support.installs import ROOT
from tinsmith import cli

PINNED = ROOT / "tests/data/surface"
# Versions differ in these.
ADDED_BY_PYTHON = "annotate|class|replace|getnewargs|new|repr|post_init|.*attr|.*state|.*buffer"


def signature_of(function):
    """Without annotations. A native function has its signature in its docstring."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        found = re.match(r"\w+(\(.*\)) ->", function.__doc__ or "")
        return re.sub(r": [^,=)]+?(?= =|[,)])", "", found[1]).replace(" = ", "=") if found else ""
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def members_of(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("tinsmith")]
    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)]}
    is_operator = re.compile(f"__(?!{ADDED_BY_PYTHON})\\w+__").match
    return sorted(
        name
        for name in names
        if name[0] != "_" or (is_operator(name) and inspect.isroutine(getattr(kind, name, None)))
    )


def describe(name, value):
    if inspect.ismodule(value):
        for member in sorted(value.__all__):
            yield from describe(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value):
        yield f"class {name}({', '.join(base.__name__ for base in value.__bases__)})"
        if hasattr(value, "_fields"):
            yield f"{name} unpacks to {', '.join(value._fields)}"
        for member in members_of(value):
            yield from describe(f"{name}.{member}", getattr(value, member, None))
    else:
        yield name + (signature_of(value) if callable(value) else "")


def python_surface():
    return list(dict.fromkeys([*describe("ts", ts), *describe("ts.bench", tinsmith.bench)]))


def command_line_surface():
    (commands,) = (
        a for a in cli.make_parser()._actions if isinstance(a, argparse._SubParsersAction)
    )
    return [
        f"{command} {name}"
        for command, parser in commands.choices.items()
        for action in parser._actions
        for name in action.option_strings or [action.dest.upper()]
    ]


def c_surface():
    """Each declaration, and each enumerator, with its value."""
    lines = []
    for header in sorted((ROOT / "csrc/include").glob("*.h")):
        code = re.sub(r'/\*.*?\*/|extern "C" \{|^\}$', "", header.read_text(), flags=re.S | re.M)
        lines += re.findall(r"^#define TS_\w+ \d+", code, re.M)
        code = re.sub(r"^#.*", "", code, flags=re.M)
        for declaration in re.findall(r"(?:[^;{]|\{[^}]*\})+;", code):
            words = " ".join(declaration.split())
            lines += re.findall(r"TS_\w+ = [^, ]+", words) or [words]
    return lines


SURFACES = {"python": python_surface, "command-line": command_line_surface, "c": c_surface}


@pytest.mark.parametrize("name", SURFACES)
def test_nothing_has_changed(name):
    assert SURFACES[name]() == (PINNED / f"{name}.txt").read_text().splitlines()


if __name__ == "__main__":
    for name, surface in SURFACES.items():
        (PINNED / f"{name}.txt").write_text("".join(f"{line}\n" for line in surface()))
