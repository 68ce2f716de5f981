"""Programs and packages that some tests need. Without one they skip, or in CI fail."""

import functools
import importlib.util
import os
import subprocess
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import pytest

import tinsmith as ts
from tinsmith import _core
from tinsmith._lint.compiler import OLDEST_CLANG, find_clang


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
    return find_clang() or missing(f"clang {OLDEST_CLANG} or later")


def preprocessed(source: str, *flags: str) -> str:
    command = [clang(), "-E", "-x", "c++", "-nostdinc", *flags, "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def openblas() -> Path:
    """The file that `cpu` loads from pip's package."""
    require("scipy_openblas32")
    return Path(dict(_core.device_facts(ts.Device("cpu")))["matrix library"])
