"""What a build for macOS needs in place of Xcode: tools, frameworks and Python's headers."""

import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).resolve().parent
FRAMEWORKS = ["Metal", "Foundation", "CoreGraphics", "Accelerate"]
# What clang calls for ARC code.
RUNTIME = """
    msgSend msgSendSuper2 retain release storeStrong autorelease retainAutorelease retainBlock
    alloc opt_new autoreleasePoolPush autoreleasePoolPop autoreleaseReturnValue
    retainAutoreleaseReturnValue retainAutoreleasedReturnValue unsafeClaimAutoreleasedReturnValue
    initWeak loadWeakRetained destroyWeak
"""


def write(path, text):
    """Leaves a file that is right alone, so that a second build has nothing to do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def library_text(install_name, symbols):
    """A .tbd file, which is all that a linker needs of a library."""
    targets = "targets: [ arm64-macos ]"
    exports = f"exports:\n  - {targets}\n    symbols: [ {', '.join(symbols)} ]\n" if symbols else ""
    return (
        f"--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{install_name}'\n{exports}...\n"
    )


def framework_path(name):
    return f"/System/Library/Frameworks/{name}.framework/{name}"


def framework_symbols(name):
    """What the double's header declares. Foundation brings the Objective-C runtime."""
    header = HERE.parent / f"double/{name}/{name}.h"
    declared = header.read_text() if header.exists() else ""
    functions = re.findall(r"^\S+ (\w+)\(", declared.partition('extern "C"')[2], re.MULTILINE)
    functions += [f"objc_{call}" for call in RUNTIME.split() if name == "Foundation"]
    constants = re.findall(r"^extern .* const (\w+);", declared, re.MULTILINE)
    constants += ["_objc_empty_cache"] * (name == "Foundation")
    names = re.findall(r"@interface (\w+)", declared)
    classes = [f"OBJC_{kind}_$_{own}" for own in names for kind in ("CLASS", "METACLASS")]
    return [f"_{symbol}" for symbol in functions + constants + classes]


def write_stand_ins(folder, zig):
    tools = {
        "c++": [sys.executable, HERE / "driver.py", zig],
        "ar": [zig, "ar"],
        "ranlib": [zig, "ranlib"],
    }
    for name, command in tools.items():
        write(folder / name, f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (folder / name).chmod(0o755)
    for name in [*FRAMEWORKS, "CoreML"]:
        text = library_text(framework_path(name), framework_symbols(name))
        write(folder / f"{name}.framework/{name}.tbd", text)
    # This Python's headers. Debian's pyconfig.h only forwards to that of a Linux architecture.
    headers = Path(sysconfig.get_path("include"))
    shutil.copytree(headers, folder / "python", dirs_exist_ok=True)
    multiarch = headers.parent / (sysconfig.get_config_var("MULTIARCH") or "") / headers.name
    if (multiarch / "pyconfig.h").exists():
        shutil.copy2(multiarch / "pyconfig.h", folder / "python")
