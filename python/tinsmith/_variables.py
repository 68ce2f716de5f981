"""The variables through which a function reaches state outside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple


class Variable(NamedTuple):
    name: str
    held: object
    get: Callable[[], object]
    set: Callable[[object], None]


def variables_of(fn: Any, arguments: Iterable[object] = ()) -> Iterator[Variable]:
    """Those outside `fn` that its own code names, and the attributes that it names, of
    theirs and of its `arguments`."""
    while isinstance(fn, partial):
        fn = fn.func
    if not hasattr(fn, "__code__"):
        fn = fn.__call__
    if not hasattr(fn, "__code__"):
        return
    names = fn.__code__.co_names
    variables = list(_entries(fn.__globals__, names, ""))
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is not bound yet.
            get = partial(_contents, cell)
            variables.append(
                Variable(name, cell.cell_contents, get, partial(setattr, cell, "cell_contents"))
            )
    yield from variables
    owners = {each.name: each.held for each in variables} | {"self": getattr(fn, "__self__", None)}
    for name, owner in [*owners.items(), *((type(each).__name__, each) for each in arguments)]:
        with suppress(AttributeError):
            attributes = object.__getattribute__(owner, "__dict__")
            if isinstance(attributes, dict):
                yield from _entries(attributes, names, f"{name}.")


def _entries(space: dict[str, Any], names: tuple[str, ...], prefix: str) -> Iterator[Variable]:
    for name in filter(space.__contains__, names):
        get, put = partial(space.get, name), partial(space.__setitem__, name)
        yield Variable(prefix + name, space[name], get, put)


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None
