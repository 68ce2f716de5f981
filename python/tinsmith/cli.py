"""The `tinsmith` command."""

from __future__ import annotations

import argparse
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import tinsmith as ts

from . import _core, check, selftest
from .bench import command as bench

_UNIT_NAMES = {
    "arithmetic": "none",
    "simdgroup": "simdgroup_matrix",
    "cooperative": "matmul2d",
    "mma": "mma.sync",
    "wgmma": "wgmma",
}


def print_info() -> None:
    print(f"tinsmith {ts.__version__}")
    print(f"cache folder: {_core.cache_directory() or 'none; set TINSMITH_CACHE_DIR'}")
    for device in ts.devices():
        print(f"\n{device}: {device.name}")
        facts = _core.device_facts(device)
        if device.kind != "cpu":
            limits = _core.get_limits(device)
            facts += [
                ("matrix unit", _UNIT_NAMES[limits.matrix_unit.name]),
                ("cores", str(limits.cores)),
                ("threads per threadgroup", str(limits.max_threads)),
                ("threadgroup memory", f"{limits.threadgroup_memory >> 10} KiB"),
            ]
        facts.append(("buffer cache limit", f"{ts.memory_stats(device).cache_limit >> 20} MiB"))
        for name, value in facts:
            print(f"  {name}: {value}")
    for kind, reason in _core.unusable_devices():
        print(f"\n{kind}: unusable, because {reason}")
    print(f"\ndefault device: {ts.default_device()}")


def build_settings() -> dict[str, str]:
    """What a native program needs to use the headers and the library in this package."""
    prefix = Path(_core.__file__).parent
    libraries = prefix / "lib"
    return {
        "cmake-dir": str(libraries / "cmake/tinsmith"),
        "cflags": shlex.quote(f"-I{prefix / 'include/tinsmith'}"),
        "libs": shlex.join([f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltinsmith"]),
    }


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tinsmith", description="Tensor kernels for GPUs and CPUs."
    )
    parser.add_argument("--version", action="version", version=f"tinsmith {ts.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="list the devices, their limits, and why any is unusable")
    checking = commands.add_parser("selftest", help="check every op against NumPy, and report")
    checking.add_argument("--device", help="by default, the best one")
    config = commands.add_parser("config", help="print what a build needs to use the C API")
    for name, meaning in {
        "cmake-dir": "the folder of the CMake package, for tinsmith_DIR",
        "cflags": "the compiler's flags",
        "libs": "the linker's flags",
    }.items():
        config.add_argument(
            f"--{name}", dest="settings", action="append_const", const=name, help=meaning
        )
    check.add_arguments(
        commands.add_parser("check", help="compile a .metal file, and list its kernels")
    )
    bench.add_arguments(
        commands.add_parser("bench", help="check the ops, and time them beside other libraries")
    )
    return parser


def run_command(options: argparse.Namespace) -> bool:
    """Returns whether all that it checked was right."""
    if options.command == "selftest":
        return selftest.run(_core.get_device(options.device))
    if options.command == "check":
        return check.main(options)
    if options.command == "bench":
        return bench.main(options)
    if options.command == "config":
        line = " ".join(build_settings()[name] for name in options.settings)
        sys.stdout.buffer.write(os.fsencode(line + "\n"))  # A path need not be Unicode.
    else:
        print_info()
    return True


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if options.command == "config" and not options.settings:
        parser.error("config needs --cmake-dir, --cflags or --libs")
    try:
        is_right = run_command(options)
        print(end="", flush=True)
        return 0 if is_right else 1
    except BrokenPipeError:
        # The reader has had enough. Python would fail again in its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (
        ts.DeviceError,
        ts.CompileError,
        TypeError,
        ValueError,
        OverflowError,
        MemoryError,
        OSError,
    ) as error:
        print(f"tinsmith: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
