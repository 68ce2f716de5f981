"""`tinsmith check`: compiles a file's kernels, lists them, and holds them to Apple's rules."""

from __future__ import annotations

import argparse
import ast
import sys
from pathlib import Path
from typing import Any

import tinsmith as ts

from . import _core
from ._lint import Rule, lint
from ._lint.compiler import OLDEST_CLANG, find_clang


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a .metal file")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("-I", dest="folders", metavar="DIR", help="to include from", **repeated)
    parser.add_argument("-D", dest="defines", metavar="NAME[=VALUE]", help="a macro", **repeated)
    parser.add_argument(
        "--kernel", metavar="NAME", help="only this one; it may be 'name<arguments>'", **repeated
    )
    parser.add_argument(
        "--constant", metavar="NAME=VALUE", help="a function constant; else it is 0", **repeated
    )
    parser.add_argument("--device", help="to compile for; by default, the best one")


def parse_constant(setting: str) -> tuple[str | int, Any]:
    name, _, value = setting.partition("=")
    try:
        parsed = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        raise ValueError(f"--constant {setting} must be like NAME=2, or NAME=1.5,2.5") from None
    return int(name) if name.isdecimal() else name, parsed


def print_kernel(kernel: ts.Kernel) -> None:
    print(kernel.name)
    for parameter in kernel.parameters:
        facts = [str(parameter.dtype or "any dtype"), "written" if parameter.writable else "read"]
        slot = f"{parameter.kind}({parameter.slot})"
        print(f"  {slot:<15} {parameter.type} {parameter.name}: {', '.join(facts)}")


def passes_lint(options: argparse.Namespace) -> bool:
    """Holds the whole file to the rules of Apple's compiler that need types."""
    if find_clang() is None:
        print(
            f"Rules that need types were not checked: install clang {OLDEST_CLANG} or later.",
            file=sys.stderr,
        )
        return True
    file = Path(options.file)
    findings = lint(
        file.read_text("utf-8-sig", "replace"),
        [name for name in options.kernel if "<" in name],
        include_folders=[file.parent, *map(Path, options.folders)],
        defines=options.defines,
    )
    refusals = 0
    for finding in findings:
        # The lint knows only the part of Apple's library that kernels use.
        is_sure = finding.rule is not Rule.COMPILE or "is ambiguous" in finding.message
        refusals += is_sure
        place = options.file if finding.file == "<source>" else finding.file
        print(
            f"{place}:{finding.line}: {'' if is_sure else 'warning: '}{finding.message}",
            file=sys.stderr,
        )
    return refusals == 0


def main(options: argparse.Namespace) -> bool:
    """Whether every kernel compiled, and Apple's compiler would take the file."""
    defines = {
        name: value if sign else None
        for name, sign, value in (each.partition("=") for each in options.defines)
    }
    library = ts.Library.from_file(options.file, options.folders, defines)
    constants = dict(map(parse_constant, options.constant))
    for constant in library.constants:
        print(f"function constant {constant.slot}: {constant.type} {constant.name}")
        if constant.slot not in constants:
            constants.setdefault(constant.name, 0)
    if not library.kernels:
        raise ValueError(f"{options.file} has no kernels")
    templates = [] if options.kernel else [each for each in library.kernels if each.is_template]
    names = options.kernel or [each.name for each in library.kernels if not each.is_template]
    is_apples = _core.get_device(options.device).kind == "metal"
    failures = 0
    for name in names:
        try:
            kernel = library.kernel(name, constants, device=options.device)
            if not is_apples and any(each.kind == "sim" for each in ts.devices()):
                library.kernel(name, constants, device="sim")
            print_kernel(kernel)
        except ts.CompileError as error:
            print(error, file=sys.stderr, flush=True)
            failures += 1
    for template in templates:
        print(f"{template.name}<...> is a template; compile an instance with --kernel")
    return failures == 0 and (is_apples or passes_lint(options))
