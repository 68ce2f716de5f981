"""Holds MSL source to the rules of Apple's compiler that a C++ compiler would let pass.

The source is respelled as C++ with real address spaces, and clang compiles it against declarations
of Apple's library. The rules read its tokens, clang's errors, and the tree of each instantiation.
Section numbers are those of the Metal Shading Language Specification, version 4.1.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from . import compiler_errors, token_rules, tree_rules
from .dialect import Unit
from .findings import Finding, Rule
from .tokens import preprocess
from .tree import parse

__all__ = ["Finding", "Rule", "lint"]


def lint(
    source: str,
    entries: Iterable[str] = (),
    *,
    version: int = 400,
    include_folders: Sequence[Path] = (),
    defines: Sequence[str] = (),
) -> list[Finding]:
    """What is wrong with `source`, and with its instances `entries`, such as "take<uint, 256>".

    One call takes any number of entries for about the price of one. `version` is __METAL_VERSION__,
    and each of `defines` is "NAME" or "NAME=VALUE".
    """
    uses = "".join(f"  (void)&{entry};\n" for entry in entries)
    text = f'#line 1 "<source>"\n{source}\n#line 1 "<entries>"\nvoid lint_entries() {{\n{uses}}}\n'
    tokens, findings = preprocess(text, version, include_folders, defines)
    findings += token_rules.check(tokens)
    # After any of those, what clang says is mostly noise.
    if not findings:
        unit = Unit(tokens, version)
        roots, log = parse(unit.text, unit.flags)
        findings = [*compiler_errors.classify(unit, log), *tree_rules.check(unit, roots, version)]
    return sorted(set(findings))
