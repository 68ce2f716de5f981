"""Reductions over one axis, several, or, by default, all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from .._core import Tensor
from .._operands import Operand, Out, op, run

Axes: TypeAlias = int | Sequence[int] | None


@op
def sum(x: Operand, axis: Axes = None, *, keepdims: bool = False, out: Out | None = None) -> Tensor:
    """The sum. Integers and booleans give a 64-bit integer."""
    return run("sum", {"x": x}, out, axis=axis, keepdims=keepdims)


@op
def prod(
    x: Operand, axis: Axes = None, *, keepdims: bool = False, out: Out | None = None
) -> Tensor:
    """The product. Integers and booleans give a 64-bit integer."""
    return run("prod", {"x": x}, out, axis=axis, keepdims=keepdims)


@op
def mean(
    x: Operand, axis: Axes = None, *, keepdims: bool = False, out: Out | None = None
) -> Tensor:
    """The mean. Integers and booleans give float32."""
    return run("mean", {"x": x}, out, axis=axis, keepdims=keepdims)


@op
def min(x: Operand, axis: Axes = None, *, keepdims: bool = False, out: Out | None = None) -> Tensor:
    """The smallest value, or NaN if there is one. An empty axis raises ValueError."""
    return run("min", {"x": x}, out, axis=axis, keepdims=keepdims)


@op
def max(x: Operand, axis: Axes = None, *, keepdims: bool = False, out: Out | None = None) -> Tensor:
    """The largest value, or NaN if there is one. An empty axis raises ValueError."""
    return run("max", {"x": x}, out, axis=axis, keepdims=keepdims)


@op
def argmin(
    x: Operand, axis: Axes = None, *, keepdims: bool = False, out: Out | None = None
) -> Tensor:
    """The int64 index of the first smallest value or NaN. Several axes count as one."""
    return run("argmin", {"x": x}, out, axis=axis, keepdims=keepdims)


@op
def argmax(
    x: Operand, axis: Axes = None, *, keepdims: bool = False, out: Out | None = None
) -> Tensor:
    """The int64 index of the first largest value or NaN. Several axes count as one."""
    return run("argmax", {"x": x}, out, axis=axis, keepdims=keepdims)
