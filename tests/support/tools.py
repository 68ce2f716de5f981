"""Programs and packages that some tests need. Without one they skip, or in CI fail."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import pytest

import tinsmith as ts
from tinsmith import _core

OLDEST_CLANG = 19


def missing(what: str) -> NoReturn:
    if os.environ.get("TINSMITH_TEST_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is not installed, and TINSMITH_TEST_REQUIRE_TOOLS is set")
    pytest.skip(f"{what} is not installed")


def require(package: str) -> None:
    if importlib.util.find_spec(package.partition(".")[0]) is None:
        missing(package)


def imported(package: str) -> ModuleType:
    require(package)
    return importlib.import_module(package)


@functools.cache
def clang() -> str:
    """TINSMITH_TEST_CLANG, else the newest on the path. Apple's own has no SYCL mode to lint in."""
    chosen = os.environ.get("TINSMITH_TEST_CLANG")
    names = [chosen] if chosen else [*(f"clang++-{n}" for n in range(30, 18, -1)), "clang++"]
    for path in filter(None, map(shutil.which, names)):
        banner = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        version = re.search(r"(?<!Apple )clang version (\d+)", banner)
        if version and int(version[1]) >= OLDEST_CLANG:
            return path
    missing(f"clang {OLDEST_CLANG} or later")


def preprocessed(source: str, *flags: str) -> str:
    command = [clang(), "-E", "-x", "c++", "-nostdinc", *flags, "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def openblas() -> Path:
    """The file that `cpu` loads from pip's package."""
    require("scipy_openblas32")
    return Path(dict(_core.device_facts(ts.Device("cpu")))["matrix library"])
