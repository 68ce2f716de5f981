"""Which ops run at which shapes, on each kind of device."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from typing import NamedTuple

import tinsmith as ts

from .case import Case, Shape, format_shape
from .table import FROM_ROWS, FUSED, OPS, QUANTIZED, make_case


class Sweep(NamedTuple):
    group: str
    ops: str
    gpu: Sequence[Shape]
    cpu: Sequence[Shape]


_LARGE: tuple[list[Shape], list[Shape]] = [(32768, 4096)], [(4096, 4096)]
_HEADS: tuple[list[Shape], list[Shape]] = [(8, 32, 4096, 128)], [(1, 32, 4096, 128)]
_PREFILLS = [(8, 32, 8, 1000), (2, 32, 32, 2048), (2, 16, 16, 4096), (1, 16, 4, 16000)]
_ROW_OPS = "softmax rms_norm layer_norm sum-rows"

SWEEPS = [
    Sweep(
        "memory",
        f"copy-padded copy-transposed concat where sum-columns sum-all {_ROW_OPS}",
        [(524288, 256), (32768, 4096), (4096, 32768)],
        [(4096, 4096)],
    ),
    Sweep("memory", "copy-permuted rope-half rope-interleaved rope-bthd", *_HEADS),
    Sweep(
        "rows",
        _ROW_OPS,
        [(2**26 // width, width) for width in (8, 16, 32, 64, 100, 128, 50257, 131072)],
        [(2**22 // width, width) for width in (8, 32, 128, 50257, 131072)],
    ),
    Sweep("rows", _ROW_OPS, [(1, 4096), (1, 50257), (1, 131072)], [(1, 50257)]),
    # 256 MiB in float32, and in a 16-bit float.
    Sweep("products", "matvec vecmat", [(8192, 8192), (16384, 8192)], [(8192, 8192)]),
    Sweep("products", "addmm", [(4096, 4096, 4096)], [(1024, 1024, 1024), (1, 4096, 4096)]),
    Sweep("products", "addmm-transposed", [(4096, 4096, 4096)], [(1, 4096, 4096)]),
    Sweep(
        "products",
        "gemm-best gemm-mma",
        [(side,) * 3 for side in (2048, 3000, 4096, 6000, 8192)],
        [(1024, 1024, 1024)],
    ),
    # 200 MB of weights in a 16-bit float.
    Sweep(
        "thin",
        "linear addmm",
        [(rows, 8192, 12288) for rows in (1, 2, 4, 8, 16, 32, 64)],
        [(rows, 768, 3072) for rows in (2, 4, 5, 8, 16, 32, 64)],
    ),
    Sweep(
        "attention",
        "attention-decode",
        [(batch, 32, 32, 4096, 128) for batch in (1, 16)]
        + [(batch, 32, 8, 4096, 128) for batch in (1, 4, 8, 16, 64)]
        + [(1, 9, 3, 4096, 64)],
        [(1, 32, 32, 4096, 128), (1, 32, 8, 4096, 128), (4, 9, 3, 4096, 64)],
    ),
    Sweep(
        "attention",
        "attention-prefill attention-full",
        [(*shape, size) for size in (64, 128) for shape in _PREFILLS]
        + [(32, 12, 12, 197, 64)]
        + [(2, 16, 16, 4096, size) for size in (40, 80, 96, 192, 256)],
        [(1, 8, 8, 1024, 64)],
    ),
    Sweep("fused", " ".join(FUSED), [(65536, 1000), (16384, 4096)], [(4096, 1000), (2048, 4096)]),
    # 200 MB or more of packed weights on a GPU.
    Sweep("quantized", " ".join(QUANTIZED), [(1, 16384, 40960)], [(1, 4096, 14336)]),
    Sweep(
        "quantized",
        "quantized-q4_0 quantized-q4_k quantized-affine4",
        [(rows, 8192, 24576) for rows in (2, 4, 8, 16, 32, 2048)],
        [(rows, 2048, 4096) for rows in (4, 32, 256)],
    ),
    Sweep("small", "small-add small-softmax small-where", [(16,)], [(16,)]),
    Sweep("other", "copy-padded", [(1024, 4096)], [(1024, 4096)]),
    Sweep(
        "other",
        "copy-stepped broadcast-row broadcast-column cast-to-half cast-from-half take add-row "
        "silu gelu max-rows max-columns max-all argmax-rows",
        *_LARGE,
    ),
    Sweep(
        "other",
        "copy-cropped copy-channels-last copy-reversed-axes",
        [(32, 64, 224, 224)],
        [(4, 64, 224, 224)],
    ),
    Sweep("other", "copy-permuted-6d", [(256, 3, 14, 16, 14, 16)], [(64, 3, 14, 16, 14, 16)]),
    Sweep("narrow", "add-row", [(2**25, 4)], [(1_000_000, 4)]),
    Sweep("narrow", "equal-one-hot", [(2**24, 8)], [(1_000_000, 8)]),
    Sweep("narrow", "copy-channels-last", [(256, 3, 224, 224)], [(1, 3, 64, 64), (1, 3, 224, 224)]),
    Sweep("narrow", "take-vector", [(2**24,)], [(10_000,), (1_000_000,)]),
    Sweep("rest", " ".join(FROM_ROWS), [(32768, 4096)], [(2048, 4096)]),
]

GROUPS = list(dict.fromkeys(sweep.group for sweep in SWEEPS))
USUAL_GROUPS = [group for group in GROUPS if group != "rest"]

# The simulator is thousands of times slower than a GPU. One shape of each rank.
SIM_SHAPES: list[Shape] = [
    (16,),
    (32, 64),
    (32, 32, 32),
    (1, 2, 16, 64),
    (1, 4, 2, 32, 64),
    (2, 3, 2, 4, 2, 8),
]


def _matches(name: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(name, pattern) or name.startswith(f"{pattern}-")


def is_chosen(name: str, group: str, patterns: Sequence[str], groups: Sequence[str]) -> bool:
    is_named = not patterns or any(_matches(name, pattern) for pattern in patterns)
    return is_named and (not groups or group in groups)


def _shapes_of(name: str, shapes: Sequence[Shape]) -> list[Shape]:
    return [shape for shape in shapes if len(shape) == len(OPS[name].dimensions)]


def copy_case(device: ts.Device, shapes: Sequence[Shape] = ()) -> Case:
    """The plain copy, whose bandwidth the others are held against."""
    usual = {"cpu": _LARGE[1], "sim": SIM_SHAPES}.get(device.kind, _LARGE[0])
    return make_case("copy", _shapes_of("copy", [*shapes, *usual])[0], "copy")


def select(
    device: ts.Device, patterns: Sequence[str], groups: Sequence[str], shapes: Sequence[Shape]
) -> list[Case]:
    """The chosen cases. `shapes` replace the usual ones, and choose the ops of their ranks."""
    for pattern in patterns:
        if not any(_matches(name, pattern) for name in OPS):
            raise ValueError(f"no op is named like '{pattern}'; there are: {', '.join(OPS)}")
    named = [
        (sweep, name)
        for sweep in SWEEPS
        for name in sweep.ops.split()
        if is_chosen(name, sweep.group, patterns, groups or (() if patterns else USUAL_GROUPS))
    ]
    if not named:
        raise ValueError(f"{', '.join(groups)} has no op named like {', '.join(patterns)}")
    for shape in shapes:
        if not any(_shapes_of(name, [shape]) for _, name in named):
            forms = dict.fromkeys(" x ".join(OPS[name].dimensions) for _, name in named)
            raise ValueError(
                f"no chosen op takes the shape {format_shape(shape)}; they take: {'; '.join(forms)}"
            )
    chosen: dict[tuple[str, Shape], Case] = {}
    for sweep, name in named:
        usual = {"cpu": sweep.cpu, "sim": SIM_SHAPES}.get(device.kind, sweep.gpu)
        for shape in _shapes_of(name, shapes or usual):
            chosen.setdefault((name, shape), make_case(name, shape, sweep.group))
    return list(chosen.values())
