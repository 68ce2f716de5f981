"""Programs rely on the names, signatures and symbols that were released, so none may go unsaid.

`make pin` adds today's to the pinned lists. It drops a line only if CHANGELOG.md names it.
"""

import argparse
import importlib
import inspect
import re

import pytest

import tinsmith as ts
import tinsmith.bench
from support.installs import ROOT
from support.tools import require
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


def public_bases(kind):
    for base in kind.__bases__:
        yield from public_bases(base) if base.__name__[0] == "_" else [base.__name__]


def describe(name, value):
    if inspect.ismodule(value):
        for member in sorted(value.__all__):
            yield from describe(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value):
        yield f"class {name}({', '.join(public_bases(value))})"
        if hasattr(value, "_fields"):
            yield f"{name} unpacks to {', '.join(value._fields)}"
        for member in members_of(value):
            yield from describe(f"{name}.{member}", getattr(value, member, None))
    else:
        yield name + (signature_of(value) if callable(value) else "")


def python_surface():
    return list(dict.fromkeys([*describe("ts", ts), *describe("ts.bench", tinsmith.bench)]))


def bridge_surface(peer):
    require(peer)
    return list(describe(f"ts.{peer}", importlib.import_module(f"tinsmith.{peer}")))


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


SURFACES = {
    "python": python_surface,
    "command-line": command_line_surface,
    "c": c_surface,
    "mlx": lambda: bridge_surface("mlx"),
    "torch": lambda: bridge_surface("torch"),
}


def still_holds(pinned, line):
    """A Python signature may gain defaults, and arguments with them, if the old ones keep their
    places. A struct that says its size may gain last fields."""
    if line == pinned or (
        "{ size_t struct_size;" in pinned and line.startswith(pinned.split("}")[0])
    ):
        return True
    old, new = (re.fullmatch(r"(ts\.[\w.]+)\((.*)\)", each) for each in (pinned, line))
    if not (old and new and old[1] == new[1]):
        return False
    (placed, named), (now_placed, now_named) = (
        [re.findall(r"[^ ,][^,]*", part) for part in each[2].partition("*,")[::2]]
        for each in (old, new)
    )
    now_placed = [
        each if each.split("=")[0] not in placed else each.split("=")[0] for each in now_placed
    ]
    added = {*now_placed, *now_named} - {*placed, *named}
    return (
        now_placed[: len(placed)] == placed
        and {*named} <= {*now_named}
        and all("=" in each for each in added)
    )


def name_in(line):
    """As the changelog must spell it: `ts.softmax`, `bench --json`, `ts_softmax` or `TS_OK`."""
    found = re.search(r"ts\.[\w.]+|ts_\w+(?=\(|\)\(|;$)|TS_\w+", line)
    return found[0] if found else line


def lost(pinned, current, changelog):
    """The pinned lines that no longer hold, though the changelog's newest part does not say so."""
    newest = changelog.split("\n## ")[1]
    gone = [
        old
        for old in set(pinned) - set(current)
        if not any(still_holds(old, new) for new in current)
    ]
    return sorted(line for line in gone if f"`{name_in(line)}`" not in newest)


def pinned_lines(name):
    return (PINNED / f"{name}.txt").read_text().splitlines()


CHANGELOG = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SURFACES)
def test_what_was_released_is_still_there(name):
    assert pinned_lines(name)
    assert lost(pinned_lines(name), SURFACES[name](), CHANGELOG) == []


@pytest.mark.parametrize(
    ("now", "breaks"),
    [
        ("ts.f(x, axis=0, more=1, *, also=2, out=None)", False),
        ("ts.g(x, axis=0, *, out=None)", True),
        ("ts.f(x, dim=0, *, out=None)", True),
        ("ts.f(x, axis=1, *, out=None)", True),
        ("ts.f(x, more=1, axis=0, *, out=None)", True),
        ("ts.f(x, axis=0, *, needed, out=None)", True),
        ("ts.f(x, axis=0)", True),
    ],
)
def test_a_break_is_seen_unless_the_changelog_has_it(now, breaks):
    pinned = ["ts.f(x, axis=0, *, out=None)"]
    assert lost(pinned, [now], "\n## New\n\n## Old\n`ts.f`") == pinned * breaks
    assert lost(pinned, [now], "\n## New\n`ts.f` is gone.") == []


def test_only_a_sized_struct_may_grow_and_only_at_its_end():
    sized, plain = "struct { size_t struct_size; int a; } ts_s;", "struct { int a; } ts_s;"
    for pinned, fields, breaks in [
        (sized, "a; int b;", 0),
        (sized, "b; int a;", 1),
        (plain, "a; int b;", 1),
    ]:
        assert (
            lost([pinned], [pinned.replace(" a;", f" {fields}")], "\n## New") == [pinned] * breaks
        )


if __name__ == "__main__":
    for name, surface in SURFACES.items():
        lines = surface()
        lines += lost(pinned_lines(name), lines, CHANGELOG)
        (PINNED / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
