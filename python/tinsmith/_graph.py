"""Recording a function's ops once, to replay them in one call."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from . import _core
from ._core import Graph, Tensor


def capture(
    fn: Callable[..., Tensor | tuple[Tensor, ...] | None], *example_tensors: Tensor
) -> Graph:
    """Records the ops of `fn(*example_tensors)` without running them.

    Calling the graph on tensors of the same shapes and dtypes does what calling `fn` would, writes
    to its arguments included, and returns results that the next call leaves alone.

    Tensors that `fn` closes over are used in place and kept alive; scalars and NumPy arrays are
    constants of the graph. `fn` runs just this once, so it must update outside tensors in place and
    keep none that it makes. It can't read a tensor's values or write to a NumPy `out`. Only the
    calling thread is recorded.
    """
    if not callable(fn):
        raise TypeError(f"capture: fn is of type {type(fn).__name__}, but must be callable")
    variables = [each for each in _variables_of(fn) if isinstance(each.held, Tensor)]

    def checked(*parameters: Tensor) -> Any:
        try:
            result = fn(*parameters)
        finally:
            rebound = [each for each in variables if each.get() is not each.held]
            for each in rebound:
                each.set(each.held)
        if rebound:
            name = rebound[0].name
            raise RuntimeError(
                f"capture: the function rebinds `{name}`, which a replay would not do; "
                f"update it in place, as in `{name} -= g` or `{name}[...] = new`"
            )
        return result

    return _core.capture(checked, example_tensors)


class _Variable(NamedTuple):
    name: str
    held: object
    get: Callable[[], object]
    set: Callable[[object], None]


def _variables_of(fn: Any) -> Iterator[_Variable]:
    """Those outside `fn` that its own code names, and the attributes of theirs that it names.

    The native capture notices a new tensor wherever it is kept. Watching these also catches a swap
    of old ones, gives the name, and lets a refused capture put back what was there.
    """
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
                _Variable(name, cell.cell_contents, get, partial(setattr, cell, "cell_contents"))
            )
    yield from variables
    owners = {each.name: each.held for each in variables} | {"self": getattr(fn, "__self__", None)}
    for name, owner in owners.items():
        with suppress(AttributeError):
            attributes = object.__getattribute__(owner, "__dict__")
            if isinstance(attributes, dict):
                yield from _entries(attributes, names, f"{name}.")


def _entries(space: dict[str, Any], names: tuple[str, ...], prefix: str) -> Iterator[_Variable]:
    for name in filter(space.__contains__, names):
        get, put = partial(space.get, name), partial(space.__setitem__, name)
        yield _Variable(prefix + name, space[name], get, put)


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None
