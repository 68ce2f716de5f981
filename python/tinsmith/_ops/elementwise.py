"""Element-wise ops. Their operands broadcast."""

from __future__ import annotations

from typing import Literal

from .._core import Tensor
from .._operands import Operand, Out, op, run


@op
def negative(x: Operand, *, out: Out | None = None) -> Tensor:
    """-x."""
    return run("negative", {"x": x}, out)


@op
def abs(x: Operand, *, out: Out | None = None) -> Tensor:
    """The absolute value."""
    return run("abs", {"x": x}, out)


@op
def exp(x: Operand, *, out: Out | None = None) -> Tensor:
    """e to the power of x."""
    return run("exp", {"x": x}, out)


@op
def log(x: Operand, *, out: Out | None = None) -> Tensor:
    """The natural logarithm."""
    return run("log", {"x": x}, out)


@op
def sqrt(x: Operand, *, out: Out | None = None) -> Tensor:
    """The square root."""
    return run("sqrt", {"x": x}, out)


@op
def rsqrt(x: Operand, *, out: Out | None = None) -> Tensor:
    """1 / sqrt(x)."""
    return run("rsqrt", {"x": x}, out)


@op
def sin(x: Operand, *, out: Out | None = None) -> Tensor:
    """The sine, of radians."""
    return run("sin", {"x": x}, out)


@op
def cos(x: Operand, *, out: Out | None = None) -> Tensor:
    """The cosine, of radians."""
    return run("cos", {"x": x}, out)


@op
def tanh(x: Operand, *, out: Out | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return run("tanh", {"x": x}, out)


@op
def sigmoid(x: Operand, *, out: Out | None = None) -> Tensor:
    """1 / (1 + exp(-x))."""
    return run("sigmoid", {"x": x}, out)


@op
def relu(x: Operand, *, out: Out | None = None) -> Tensor:
    """max(x, 0). NaN stays NaN."""
    return run("relu", {"x": x}, out)


@op
def silu(x: Operand, *, out: Out | None = None) -> Tensor:
    """x * sigmoid(x)."""
    return run("silu", {"x": x}, out)


@op
def logical_not(x: Operand, *, out: Out | None = None) -> Tensor:
    """not x, for booleans."""
    return run("logical_not", {"x": x}, out)


@op
def gelu(
    x: Operand, *, approximate: Literal["none", "tanh"] = "none", out: Out | None = None
) -> Tensor:
    """x * P(Z < x) for a standard normal Z, or the usual tanh approximation of that."""
    return run("gelu", {"x": x}, out, approximate=approximate)


@op
def swiglu(gate: Operand, up: Operand, *, out: Out | None = None) -> Tensor:
    """silu(gate) * up."""
    return run("swiglu", {"gate": gate, "up": up}, out)


@op
def clip(
    x: Operand, min: Operand | None = None, max: Operand | None = None, *, out: Out | None = None
) -> Tensor:
    """minimum(maximum(x, min), max). A bound of None is no bound."""
    return run("clip", {"x": x}, out, {"min": min, "max": max})


@op
def add(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x + y."""
    return run("add", {"x": x, "y": y}, out)


@op
def subtract(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x - y."""
    return run("subtract", {"x": x, "y": y}, out)


@op
def multiply(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x * y."""
    return run("multiply", {"x": x, "y": y}, out)


@op
def divide(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x / y. Integers give float32."""
    return run("divide", {"x": x, "y": y}, out)


@op
def maximum(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """The larger of x and y, or NaN if either is."""
    return run("maximum", {"x": x, "y": y}, out)


@op
def minimum(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """The smaller of x and y, or NaN if either is."""
    return run("minimum", {"x": x, "y": y}, out)


@op
def equal(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x == y."""
    return run("equal", {"x": x, "y": y}, out)


@op
def not_equal(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x != y."""
    return run("not_equal", {"x": x, "y": y}, out)


@op
def less(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x < y."""
    return run("less", {"x": x, "y": y}, out)


@op
def less_equal(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x <= y."""
    return run("less_equal", {"x": x, "y": y}, out)


@op
def greater(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x > y."""
    return run("greater", {"x": x, "y": y}, out)


@op
def greater_equal(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x >= y."""
    return run("greater_equal", {"x": x, "y": y}, out)


@op
def logical_and(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x and y, for booleans."""
    return run("logical_and", {"x": x, "y": y}, out)


@op
def logical_or(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x or y, for booleans."""
    return run("logical_or", {"x": x, "y": y}, out)


@op
def logical_xor(x: Operand, y: Operand, *, out: Out | None = None) -> Tensor:
    """x != y, for booleans."""
    return run("logical_xor", {"x": x, "y": y}, out)
