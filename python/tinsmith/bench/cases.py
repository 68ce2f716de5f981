"""What is measured: one row for each op, at a size that follows from ROWSxCOLUMNS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import tinsmith as ts

from .._numpy import Array

Shape = tuple[int, ...]

HEAD_SIZE = 64


@dataclass(frozen=True)
class Case:
    name: str
    inputs: list[Shape]
    op: Callable[..., ts.Tensor]
    numpy: Callable[..., Any]
    flops: int = 0
    """Zero for an op that is bound by memory: then its inputs and output count as its traffic."""
    booleans: int = 0
    """How many of the first inputs are boolean."""


def softmax(x: Array) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def rms_norm(x: Array, weight: Array) -> Any:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def layer_norm(x: Array, weight: Array, bias: Array) -> Any:
    return rms_norm(x - x.mean(-1, keepdims=True), weight) + bias


def rope(x: Array, cos: Array, sin: Array) -> Any:
    a, b = np.split(x, 2, -1)
    return np.concatenate([a * cos - b * sin, a * sin + b * cos], -1)


def attention(q: Array, k: Array, v: Array) -> Any:
    return softmax(q @ k.swapaxes(-1, -2) / HEAD_SIZE**0.5) @ v


def cases(rows: int, columns: int, device: ts.Device) -> list[Case]:
    """The first case is the plain copy, whose speed the others are compared with."""
    matrix, row = (rows, columns), (columns,)
    order = np.random.default_rng(0).permutation(rows)
    indices = ts.asarray(order, device=device)
    heads = max(columns // HEAD_SIZE, 1)
    sequence, table = (1, heads, rows, HEAD_SIZE), (rows, HEAD_SIZE // 2)
    side = min(rows, columns)
    prompt = (1, 8, min(rows, 1024), HEAD_SIZE)
    return [
        Case("copy", [matrix], ts.copy, np.copy),
        Case("transpose", [matrix], lambda x: ts.copy(x.T), lambda x: x.T.copy()),
        Case("concat", [matrix] * 2, lambda *xs: ts.concat(xs, 1), lambda *xs: np.hstack(xs)),
        Case("take", [matrix], lambda x: ts.take(x, indices), lambda x: x[order]),
        Case("where", [matrix] * 3, ts.where, np.where, booleans=1),
        Case("add", [matrix, row], ts.add, np.add),
        Case("silu", [matrix], ts.silu, lambda x: x / (1 + np.exp(-x))),
        Case("sum rows", [matrix], lambda x: ts.sum(x, 1), lambda x: x.sum(1)),
        Case("sum columns", [matrix], lambda x: ts.sum(x, 0), lambda x: x.sum(0)),
        Case("max all", [matrix], ts.max, np.max),
        Case("argmax rows", [matrix], lambda x: ts.argmax(x, 1), lambda x: x.argmax(1)),
        Case("softmax", [matrix], ts.softmax, softmax),
        Case("rms_norm", [matrix, row], ts.rms_norm, rms_norm),
        Case("layer_norm", [matrix, row, row], ts.layer_norm, layer_norm),
        Case("rope", [sequence, table, table], ts.rope, rope),
        Case("matvec", [matrix, row], ts.matmul, np.matmul),
        Case("vecmat", [(rows,), matrix], ts.matmul, np.matmul),
        Case(
            "addmm",
            [(side,), (side, side), (side, side)],
            ts.addmm,
            lambda c, a, b: c + a @ b,
            flops=2 * side**3,
        ),
        Case(
            "attention decode",
            [(1, heads, 1, HEAD_SIZE), sequence, sequence],
            ts.attention,
            attention,
        ),
        Case(
            "attention prefill",
            [prompt] * 3,
            ts.attention,
            attention,
            flops=4 * prompt[1] * prompt[2] ** 2 * HEAD_SIZE,
        ),
    ]
