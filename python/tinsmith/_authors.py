"""Finds where in an author's own files the lines of a kernel's source stand."""

from __future__ import annotations

import contextlib
import difflib
import inspect
import re
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

from ._errors import CompileError, KernelFault

_SUFFIXES = (".py", ".metal", ".msl", ".h")
_MAX_FILES = 2000
_MAX_CALLERS = 8


def _plain(text: str) -> str:
    """An f-string doubles its braces."""
    return text.replace("{{", "{").replace("}}", "}")


def _runs(ours: list[str], theirs: list[str], telling: set[str]) -> dict[int, list[int]]:
    """Our lines that a file has too, by how much further down they stand there."""
    runs: dict[int, list[int]] = {}
    for first, at, size in difflib.SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
        runs.setdefault(at - first, []).extend(range(first, first + size))
    # The first line may share its own with the code that opens the string.
    if ours[0] in telling:
        for at in (at for at, line in enumerate(theirs) if ours[0] in line):
            runs.setdefault(at, []).append(0)
    return {shift: run for shift, run in runs.items() if any(ours[at] in telling for at in run)}


class Author:
    """Of source that is being handed over now. `texts` are its parts, by their names in `#line`."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        files = (
            Path(frame.f_code.co_filename)
            for frame, _ in traceback.walk_stack(inspect.currentframe())
        )
        theirs = [file for file in files if Path(__file__).parent not in file.parents]
        self._callers = list(dict.fromkeys(theirs))[:_MAX_CALLERS]

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (CompileError, KernelFault) as error:
            message = str(error)
            for name, text in self._texts.items():
                if f"{name}:" in message:
                    message = self._with_places(message, name, text)
            raise type(error)(message) from None

    def _with_places(self, message: str, name: str, text: str) -> str:
        places = self._places([line.strip() for line in _plain(text).split("\n")])
        return re.sub(
            re.escape(name) + r":(\d+)", lambda found: places.get(int(found[1]), found[0]), message
        )

    def _files(self) -> list[Path]:
        """The callers', and those of the package or folder of the nearest."""
        callers = [file for file in self._callers if file.is_file()]
        if not callers:
            return []
        folder = callers[0].parent
        while (folder.parent / "__init__.py").exists() and folder != folder.parent:
            folder = folder.parent
        found = folder.rglob("*") if (folder / "__init__.py").exists() else folder.glob("*")
        return [*callers, *sorted(file for file in found if file.suffix in _SUFFIXES)[:_MAX_FILES]]

    def _places(self, lines: list[str]) -> dict[int, str]:
        """The longest runs of equal lines win. A line with a value put into it joins its run."""
        telling = {line for line in lines if len(line) > 8}
        runs: list[tuple[list[int], int, Path]] = []
        for file in self._files():
            with contextlib.suppress(OSError):
                text = _plain(file.read_text("utf-8-sig", "replace"))
                if any(line in text for line in telling):
                    found = _runs(lines, [line.strip() for line in text.split("\n")], telling)
                    runs += [(run, shift, file) for shift, run in found.items()]
        places: dict[int, str] = {}
        runs.sort(key=lambda each: -len(each[0]))
        for margin in (0, 1):
            for run, shift, file in runs:
                for at in range(min(run) - margin, max(run) + margin + 1):
                    places.setdefault(at + 1, f"{file}:{at + shift + 1}")
        return places
