"""The cases of products with quantised weights."""

from __future__ import annotations

from typing import Any

import tinsmith as ts

from .case import ROUNDED_ACTIVATIONS, Case, Input, product_flops
from .references import ROWS

LARGEST_BLOCK = 256


def linear(format: str, m: int, k: int, n: int) -> Case:
    """`k` is rounded up to whole blocks."""
    k += -k % LARGEST_BLOCK
    peers: dict[str, Any] = {"dense": "linear"}
    if format == "affine4":
        peers["torch.int4"] = lambda torch, x, w: torch._weight_int4pack_mm(x, *w)
    return Case(
        "",
        [(m, k), Input((n, k), deviation=k**-0.5, format=format)],
        ts.linear,
        ROWS["linear"].result,
        tolerance=ROUNDED_ACTIVATIONS,
        axes="m.,n.->mn",
        peers=peers,
        flops=product_flops(m, k, n),
    )
