"""The functions of `math` that MSL lacks, and the ops that must keep an integer's bounds. They are
compiled as a kernel's own helpers are."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

from .. import _ops as ops
from .._ops import maximum, minimum


def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    if min is not None:
        x = maximum(x, min)
    return x if max is None else minimum(x, max)


def where(cond: Any, x: Any, y: Any) -> Any:
    return x if cond else y


def relu(x: Any) -> Any:
    return maximum(x, 0)


def erfc(x: float) -> float:
    """A least-squares fit of erfc(x) * exp(x^2) up to x = 10, with a relative error of 2e-7."""
    t = 1 / (1 + 0.5 * math.fabs(x))
    fit = -0.033396002 + t * (0.28850976 + t * (-0.49682394 + t * (0.2894429 - t * 0.060107943)))
    fit = 0.28208235 + t * (0.28245384 + t * (0.24247958 + t * (0.20535941 + t * fit)))
    tail = t * fit * math.exp(-x * x)
    return tail if x >= 0 else 2 - tail


def positive(x: Any) -> Any:
    return +x


def bitwise_invert(x: Any) -> Any:
    return ~x


def log1p(x: float) -> Any:
    return ops.log1p(x)


def expm1(x: float) -> Any:
    return ops.expm1(x)


def hypot(x: float, y: float) -> Any:
    return ops.hypot(x, y)


def radians(x: float) -> float:
    return x * (math.pi / 180)


def degrees(x: float) -> float:
    return x * (180 / math.pi)


_STAND_INS: dict[int, Callable[..., Any]] = {
    id(getattr(module, formula.__name__)): formula
    for module, formulas in (
        (ops, [bitwise_invert, clip, positive, relu, where]),
        (math, [erfc, log1p, expm1, hypot, radians, degrees]),
    )
    for formula in cast("list[Callable[..., Any]]", formulas)
}


def stand_in_for(function: object) -> object:
    """The formula, or else the function itself."""
    return _STAND_INS.get(id(function), function)


def is_formula(function: FunctionType) -> bool:
    return function.__module__ == __name__
