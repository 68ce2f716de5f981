"""Programs written from parts, as models have them. One text serves each library."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tinsmith as ts

from .case import Case, Input, Shape
from .formulas import EPS
from .references import ROWS

# Each op of a 16-bit program rounds.
TOLERANCE = {"float32": 2.0**-15, "float16": 2.0**-8, "bfloat16": 2.0**-5}


class Library(NamedTuple):
    """A module, with what the libraries spell differently."""

    xp: Any
    row_max: Callable[[Any], Any]
    wide: Callable[[Any], Any]
    cast: Callable[[Any, Any], Any]
    softmax: Callable[[Any], Any]
    rms_norm: Callable[[Any, Any], Any]


_TINSMITH = Library(
    ts,
    lambda x: x.max(-1, keepdims=True),
    lambda x: x.astype(ts.float32, copy=False),
    lambda x, dtype: x.astype(dtype, copy=False),
    ts.softmax,
    functools.partial(ts.rms_norm, eps=EPS),
)
_REFERENCE = _TINSMITH._replace(
    xp=np, wide=np.asarray, softmax=ROWS["softmax"].result, rms_norm=ROWS["rms_norm"].result
)


def _torch(torch: Any) -> Library:
    return Library(
        torch,
        lambda x: x.amax(-1, keepdim=True),
        lambda x: x.float(),
        lambda x, dtype: x.to(dtype),
        lambda x: x.softmax(-1),
        lambda x, weight: torch.nn.functional.rms_norm(x, weight.shape, weight, EPS),
    )


def chain(_: Library, x: Any, y: Any) -> Any:
    return ((x * y + 1) * 0.5 - y) * x * 0.25 + x - 2


def gelu(on: Library, x: Any, bias: Any) -> Any:
    x = x + bias
    return 0.5 * x * (1 + on.xp.tanh(0.7978846 * (x + 0.044715 * x * x * x)))


def add_norm(on: Library, x: Any, residual: Any, weight: Any) -> Any:
    return on.rms_norm(x + residual, weight)


def rms_norm(on: Library, x: Any, residual: Any, weight: Any) -> Any:
    wide = on.wide(x + residual)
    scale = 1 / on.xp.sqrt((wide * wide).mean(-1, keepdims=True) + EPS)
    return weight * on.cast(wide * scale, x.dtype)


def layer_norm(on: Library, x: Any, weight: Any, bias: Any) -> Any:
    wide = on.wide(x)
    centred = wide - wide.mean(-1, keepdims=True)
    scale = 1 / on.xp.sqrt((centred * centred).mean(-1, keepdims=True) + EPS)
    return on.cast(centred * scale, x.dtype) * weight + bias


def masked_softmax(on: Library, x: Any, mask: Any) -> Any:
    return on.softmax(on.xp.where(mask, x * 0.125, -1e4))


def softmax(on: Library, x: Any) -> Any:
    powers = on.xp.exp(x - on.row_max(x))
    return powers / powers.sum(-1, keepdims=True)


def squared_error(_: Library, x: Any, y: Any) -> Any:
    error = x - y
    return (error * error).mean()


def cross_entropy(on: Library, x: Any, labels: Any) -> Any:
    shifted = on.wide(x) - on.row_max(on.wide(x))
    log_total = on.xp.log(on.xp.exp(shifted).sum(-1, keepdims=True))
    return on.cast((on.wide(labels) * (log_total - shifted)).mean(-1), x.dtype)


def adam(on: Library, p: Any, g: Any, m: Any, v: Any, next_m: Any, next_v: Any) -> Any:
    """The moments go to other tensors, so that each call has the same inputs."""
    next_m[...] = 0.9 * m + 0.1 * g
    next_v[...] = 0.999 * v + 0.001 * g * g
    return p - 0.5 * next_m / (on.xp.sqrt(next_v) + 1e-8)


# Each operand's axes; "?" is a mask, and "+" is positive.
PROGRAMS: dict[Callable[..., Any], str] = {
    chain: "rc,rc->rc",
    gelu: "r.,.->r.",
    add_norm: "r.,r.,.->r.",
    rms_norm: "r.,r.,.->r.",
    layer_norm: "r.,.,.->r.",
    masked_softmax: "r.,?r.->r.",
    softmax: "r.->r.",
    squared_error: "..,..->",
    cross_entropy: "r.,+r.->r",
    adam: "rc,rc,rc,+rc,rc,rc->rc",
}


def _input(axes: str, shape: Shape) -> Input:
    own = shape[-len(axes.lstrip("?+")) :]
    if axes.startswith("+"):
        return Input(own, mean=1.0, deviation=0.1)
    return Input(own, values="bool" if axes.startswith("?") else "normal")


def build(program: Callable[..., Any], *shape: int) -> Case:
    axes, eager = PROGRAMS[program], functools.partial(program, _TINSMITH)
    case = Case(
        "",
        [_input(each, shape) for each in axes.partition("->")[0].split(",")],
        ts.compile(eager),
        functools.partial(program, _REFERENCE),
        tolerance=TOLERANCE,
        axes=axes.replace("?", "").replace("+", ""),
        peers={
            "torch": lambda torch, *operands: program(_torch(torch), *operands),
            "eager": lambda _, *operands: eager(*operands),
        },
    )
    if program is not squared_error:
        return case

    def of_rows(x: Any, y: Any) -> Any:
        return ((x - y) * (x - y)).mean(-1)

    def of_all(*given: Any) -> Any:
        return (of_rows(*given) if len(given) == 2 else given[0]).mean()

    stage = dataclasses.replace(case, op=of_rows, reference=of_rows, axes="r.,r.->r")
    return dataclasses.replace(case, reference=of_all, stage=stage)
