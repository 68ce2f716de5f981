"""Recording a function's ops once, to replay them in one call."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from . import _core
from ._core import Graph, Tensor
from ._variables import Variable, variables_of


def capture(fn: Callable[..., Any], *example_tensors: Any) -> Graph:
    """Records the ops of `fn(*example_tensors)` without running them, and fuses them.

    Calling the graph on tensors of the same shapes and dtypes does what calling `fn` would, to the
    bit, writes to its arguments included, and returns results that the next call leaves alone.
    Tensors may sit in lists, tuples and dicts, going in and coming out.

    Tensors that `fn` closes over are used in place and kept alive; scalars and NumPy arrays are
    constants of the graph. `fn` runs just this once, so it must update outside tensors in place and
    keep none that it makes. It can't read a tensor's values or write to a NumPy `out`. Only the
    calling thread is recorded.
    """
    if not callable(fn):
        raise TypeError(f"capture: fn is of type {type(fn).__name__}, but must be callable")
    variables = list(variables_of(fn))
    return _core.capture(lambda *given: call_once(fn, given, {}, variables), example_tensors, False)


def call_once(
    fn: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    variables: Iterable[Variable],
) -> Any:
    """Calls `fn` for a capture, and refuses what it did that a replay would not.

    The native capture notices a new tensor wherever it is kept. Watching the variables also catches
    a swap of old ones, gives the name, and lets a refused capture put back what was there.
    """
    watched = [each for each in variables if isinstance(each.held, Tensor)]
    structure, tensors, others, _ = _core.flatten((args, kwargs))
    try:
        result = fn(*args, **kwargs)
    finally:
        rebound = [each for each in watched if each.get() is not each.held]
        for each in rebound:
            each.set(each.held)
    if rebound:
        name = rebound[0].name
        raise RuntimeError(
            f"capture: the function rebinds `{name}`, which a replay would not do; "
            f"update it in place, as in `{name} -= g` or `{name}[...] = new`"
        )
    after = _core.flatten((args, kwargs))
    if after[0] != structure or not all(map(operator.is_, after[1] + after[2], tensors + others)):
        raise RuntimeError(
            "capture: the function changes a list or dict that it was given, which a replay would "
            "not do; update its tensors in place, or return new ones"
        )
    return result
