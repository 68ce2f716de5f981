"""Finds the clang that the lint runs."""

import functools
import os
import re
import shutil
import subprocess

OLDEST_CLANG = 19


@functools.cache
def find_clang() -> str | None:
    """TINSMITH_CLANG, else the newest on the path. Apple's own has no SYCL mode to lint in."""
    chosen = os.environ.get("TINSMITH_CLANG")
    versioned = (f"clang++-{number}" for number in range(30, OLDEST_CLANG - 1, -1))
    for path in filter(None, map(shutil.which, [chosen] if chosen else [*versioned, "clang++"])):
        banner = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        version = re.search(r"(?<!Apple )clang version (\d+)", banner)
        if version and int(version[1]) >= OLDEST_CLANG:
            return path
    return None


def clang() -> str:
    if (path := find_clang()) is None:
        raise FileNotFoundError(f"the lint needs clang {OLDEST_CLANG} or later")
    return path
