"""Capturing a function once for each kind of call."""

from __future__ import annotations

import functools
import numbers
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar, cast

from . import _core
from ._core import Graph, Tensor
from ._devices import default_device
from ._graph import call_once
from ._variables import Variable, variables_of

MAX_GRAPHS = 32

Function = TypeVar("Function", bound=Callable[..., Any])


class _Entry(NamedTuple):
    graph: Graph
    variables: list[Variable]

    def is_current(self) -> bool:
        for variable in self.variables:
            now = variable.get()
            if now is not variable.held and not _is_same_number(now, variable.held):
                return False
        return not _core.outlives_a_tensor(self.graph)


def _is_same_number(a: object, b: object) -> bool:
    return isinstance(a, numbers.Number) and _key_of(a) == _key_of(b)


def _key_of(value: object) -> Hashable:
    """Python takes 1 for 1.0 and 0.0 for -0.0, and NaN for nothing. Ops do not."""
    return type(value), repr(value) if isinstance(value, numbers.Number) else value


def _capture(
    fn: Callable[..., Any], structure: tuple[Any, ...], tensors: list[Tensor], others: list[Any]
) -> _Entry:
    variables = list(variables_of(fn, others))

    def call(*parameters: Tensor) -> Any:
        args, kwargs = _core.unflatten(structure, list(parameters), others)
        return call_once(fn, args, kwargs, variables)

    graph = _core.capture(call, tuple(tensors), True)
    # One that the function itself changes, such as a counter, would never be the same twice.
    return _Entry(graph, [each for each in variables if each.get() is each.held])


def compile(fn: Function) -> Function:
    """Makes a function that captures `fn` at its first call, and replays it from then on.

    It captures again for other shapes, dtypes, strides or devices, other values of the arguments
    that are no tensors, or when something that `fn` reads from outside has been rebound. It keeps
    the 32 graphs that were used last. `fn` must keep to the rules of `capture`.
    """
    if not callable(fn):
        raise TypeError(f"compile: fn is of type {type(fn).__name__}, but must be callable")
    entries: OrderedDict[Hashable, _Entry] = OrderedDict()
    lock = threading.RLock()  # Dropping a graph may run any code.

    @functools.wraps(fn, updated=())
    def compiled(*args: Any, **kwargs: Any) -> Any:
        if _core.is_capturing():
            return fn(*args, **kwargs)
        structure, tensors, others, layouts = _core.flatten((args, kwargs))
        key = structure, layouts, default_device(), *map(_key_of, others)
        try:
            entry = entries.get(key)
        except TypeError as error:
            raise TypeError(
                f"compile: an argument that is no tensor must be hashable ({error}); "
                "make a tensor of an array with ts.asarray"
            ) from None
        if entry is None or not entry.is_current():
            entry = _capture(fn, structure, tensors, others)
        with lock:
            entries[key] = entry
            entries.move_to_end(key)
            if len(entries) > MAX_GRAPHS:
                entries.popitem(last=False)
        return entry.graph(*tensors)

    return cast(Function, compiled)
