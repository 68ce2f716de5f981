"""The MSL statements of one function, as one pass over it writes them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .limits import Budget
from .names import Names
from .source import Place
from .values import Array, Binds, Scalar, Tuple, Type, Value


class Line(NamedTuple):
    text: str
    place: Place


class Body:
    def __init__(
        self, names: Names, budget: Budget, place: Place, is_kernel: bool, is_checked: bool
    ) -> None:
        self.budget = budget
        self.names = names
        self.place = place
        self.is_kernel = is_kernel
        self.is_checked = is_checked
        """It is for the simulator, which is told the bounds of each index."""
        self.target = "array"
        """The name that the statement assigns, for an array that it makes."""
        self.declarations: list[Line] = []
        self.lines: list[Line] = []
        self.inputs: set[str] = set()
        """The kernel's own parameters that are used here, which a helper must be handed."""
        self.helpers: dict[str, None] = {}
        self.written: set[str] = set()
        self.chunked: set[str] = set()
        self.has_effects = False
        """A call must happen once, and in its turn."""
        self.nodes = 0
        """With calls inlined and loops unrolled."""
        self.array_bytes = {"thread": 0, "threadgroup": 0}
        self.team: tuple[int, int] | None = None
        """Its threads, and how many such threadgroups should fit a core."""
        self.tile_pages = 0
        self._newest: tuple[Line | None, Scalar | None, str] = None, None, ""

    def emit(self, text: str) -> None:
        self.lines.append(Line(text, self.place))

    def declare(self, text: str) -> None:
        self.declarations.append(Line(text, self.place))

    def include(self, callee: Body) -> None:
        """Takes on what a call of that function brings with it."""
        self.inputs |= callee.inputs
        self.helpers |= callee.helpers
        self.written |= callee.written
        self.chunked |= callee.chunked
        self.has_effects |= callee.has_effects
        self.nodes += callee.nodes

    @contextlib.contextmanager
    def aside(self) -> Iterator[list[Line]]:
        """Collects what is emitted, for the caller to place."""
        outer, self.lines = self.lines, []
        try:
            yield self.lines
        finally:
            self.lines = outer

    @contextlib.contextmanager
    def counting(self, wish: str, stop: int, step: int = 1) -> Iterator[str]:
        """An unrolled loop from 0; gives its counter."""
        with self.names.scope():
            name = self.names.new(wish)
            self.emit("#pragma unroll")
            self.emit(f"for (int {name} = 0; {name} < {stop}; {name} += {step}) {{")
            yield name
            self.emit("}")

    def temporary(self, type_: Type, code: str, wish: str = "value") -> Scalar:
        name = self.names.new(wish)
        self.emit(f"const {type_.msl} {name} = {code};")
        temporary = Scalar(type_, name, is_name=True)
        self._newest = self.lines[-1], temporary, code
        return temporary

    def reclaimed(self, value: Value) -> Value:
        """Takes back a temporary that was only just declared, for a variable to stand in."""
        if isinstance(value, Scalar) and self.lines and self._newest[0] is self.lines[-1]:
            _, temporary, code = self._newest
            if value is temporary:
                self.lines.pop()
                return Scalar(value.type, code, Binds.LOOSELY)
        return value

    def settled(self, value: Value, wish: str = "value", *, names_too: bool = False) -> Value:
        """The value as it is now, in a form that can be used later and more than once."""
        if isinstance(value, Tuple) and value.array is None:
            items = (self.settled(item, wish, names_too=names_too) for item in value.items)
            return Tuple(tuple(items))
        if isinstance(value, Array) and isinstance(value.start, Scalar):
            return replace(value, start=self.temporary(value.start.type, value.start.code, "start"))
        if isinstance(value, Scalar) and (names_too or not value.is_name):
            return self.temporary(value.type, value.code, wish)
        return value


def render(lines: Iterable[Line], with_places: bool) -> str:
    """Indents by the braces. With places, `#line` gives each statement its Python line."""
    depth = 0
    rendered: list[str] = []
    for text, place in lines:
        depth -= text.startswith("}")
        # A pragma must come right before its loop.
        if with_places and text != "}" and not (rendered and rendered[-1] == "#pragma unroll"):
            file = "".join(each if each.isprintable() else "_" for each in place.file)
            file = file.replace("\\", "\\\\").replace('"', '\\"')
            rendered.append(f'#line {max(place.line - text.startswith("#"), 1)} "{file}"')
        rendered.append(text if text.startswith("#") else "  " * depth + text)
        depth += text.endswith("{")
    return "\n".join(rendered)
