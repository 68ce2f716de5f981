"""What the harness needs to know to check and time one op at one size."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

import tinsmith as ts

from .._numpy import Array

Shape: TypeAlias = tuple[int, ...]
Equivalent: TypeAlias = Callable[..., Any] | str

# Two roundings of a 16-bit result; in float32, also those of a function such as exp.
ROUNDING = {"float32": 2.0**-17, "float16": 2.0**-10, "bfloat16": 2.0**-7}
LONG_SUM = {**ROUNDING, "float32": 2.0**-15}
# Of attention, which rounds each weight to 16 bits too, as PyTorch's back ends do.
ROUNDED_WEIGHTS = {**LONG_SUM, "float16": 2.0**-8, "bfloat16": 2.0**-5}
# Of quantised weights, for which the CPU rounds 16-bit activations to 8 bits.
ROUNDED_ACTIVATIONS = {**LONG_SUM, "float16": 2.0**-5, "bfloat16": 2.0**-5}
EXACT = 0.0


@dataclass(frozen=True)
class Input:
    """A random operand."""

    shape: Shape
    _: KW_ONLY
    values: Literal["normal", "bool", "permutation", "ascending"] = "normal"
    mean: float = 0.0
    deviation: float = 1.0
    dtype: str | None = None
    """Of normal values; by default, the run's."""
    view: Callable[[Array], Array] | None = None
    """Makes a NumPy view. The op gets the same view of the operand, made before the timing."""
    format: str | None = None
    """Of quantised weights. Peers get their values in the run's dtype."""


@dataclass(frozen=True)
class Case:
    """An op at one size, with its reference. `op` takes tensors, and returns one."""

    name: str
    inputs: Sequence[Input | Shape]
    op: Callable[..., ts.Tensor]
    reference: Callable[..., Any]
    """The same function of NumPy arrays, whose floats are float64."""
    _: KW_ONLY
    tolerance: float | Mapping[str, float] = field(default_factory=lambda: ROUNDING)
    """The most that |result - reference| / (|reference| + its RMS) may be; or that by dtype."""
    axes: str | None = None
    """Lets a large case be checked on a sample, e.g. "r.,.->r." for a weighted norm of rows.

    A letter marks an axis along which the op works independently, and a dot one needed whole.
    """
    peers: Mapping[str, Equivalent] = field(default_factory=dict)
    """By peer: a function of its module and the operands, or the name of one in that module.

    torch.compile uses "torch"'s if it has none. ONNX Runtime takes nodes in ONNX's text syntax,
    from `a`, `b`, ... to `y`, with `;` between them.
    """
    bytes: int | None = None
    """By default, each input and the result once."""
    flops: int = 0
    """Zero for an op that is bound by memory."""
    rotate: bool = True
    """False keeps the operands in the cache, to time the call itself."""
    stage: Case | None = None
    """For a reduction with no axis to sample: one whose result `reference` can finish."""
    group: str = "custom"
    shape: Shape | None = None
    """What the report calls its size; by default, the first input's shape."""

    def __post_init__(self) -> None:
        if not self.inputs:
            raise ValueError(f"{self.name}: inputs is empty, but a case needs at least one")
        for operand in self.operands:
            if min(operand.shape, default=1) < 1:
                raise ValueError(f"an input of shape {operand.shape} is empty")
            if operand.values not in ("normal", "bool", "permutation", "ascending"):
                raise ValueError(
                    f"{self.name}: values is {operand.values!r}, "
                    "but must be 'normal', 'bool', 'permutation' or 'ascending'"
                )

    @property
    def operands(self) -> list[Input]:
        return [each if isinstance(each, Input) else Input(tuple(each)) for each in self.inputs]

    @property
    def size(self) -> Shape:
        return self.operands[0].shape if self.shape is None else self.shape

    def tolerance_for(self, dtype: str) -> float:
        if not isinstance(self.tolerance, Mapping):
            return self.tolerance
        if dtype not in self.tolerance:
            raise ValueError(f"{self.name}: tolerance has no entry for {dtype}")
        return self.tolerance[dtype]


def format_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def product_flops(m: int, k: int, n: int) -> int:
    """With few rows, the time goes into reading the weights."""
    return 2 * m * k * n if m > 64 else 0
