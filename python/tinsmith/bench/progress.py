"""A progress bar on standard error, where that is a terminal."""

from __future__ import annotations

import shutil
import sys

WIDTH = 24


def _draw(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr)
        sys.stderr.flush()


def show(done: int, total: int, label: str) -> None:
    _draw(f"[{'#' * (WIDTH * done // total):.<{WIDTH}}] {done}/{total} {label}")


def clear() -> None:
    _draw("")
