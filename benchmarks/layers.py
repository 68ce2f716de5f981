"""Scans, sorts and the layers for images on CUDA, at real models' shapes, beside PyTorch."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import tinsmith as ts
from tinsmith.bench.timing import Loop, time_in_turn

MATRIX = (32768, 4096)


class Case(NamedTuple):
    name: str
    shapes: list[tuple[int, ...]]
    ours: Callable[..., ts.Tensor]
    theirs: Callable[..., Any]


def layer(name: str, shapes: list[tuple[int, ...]], **options: Any) -> Iterator[Case]:
    """With channels first, and then last."""

    def theirs(*given: Any) -> Any:
        turned = [each.permute(0, 3, 1, 2) if each.ndim == 4 else each for each in given]
        return first.theirs(*turned)

    def call(library: Any, *given: Any, **more: Any) -> Any:
        named = dict(zip(["input", "weight", "bias"], given, strict=False))
        return getattr(library, name)(**named, **options, **more)

    title = f"{name} {shapes[0]} {list(options.values())}"
    first = Case(title, shapes, partial(call, ts), partial(call, functional))
    yield first
    last = [(*each[:1], *each[2:], *each[1:2]) for each in shapes]
    yield Case(f"{title} last", last, partial(call, ts, channels_last=True), theirs)


def cases(dtype: str) -> Iterator[Case]:
    yield Case("copy", [MATRIX], ts.copy, torch.clone)
    for shape, axis in [(MATRIX, 1), ((2**21, 64), 1), ((1, 2**27), 1), (MATRIX, 0)]:
        ours, theirs = partial(ts.cumsum, axis=axis), partial(torch.cumsum, dim=axis)
        yield Case(f"cumsum {shape} {axis}", [shape], ours, theirs)
    for name, axis in [(name, axis) for name in ("var", "logsumexp") for axis in (1, 0)]:
        ours, theirs = partial(getattr(ts, name), axis=axis), getattr(torch, name)
        yield Case(f"{name} {axis}", [MATRIX], ours, partial(theirs, dim=axis))
    for shape in [(65536, 128), (8, 2**20)]:
        yield Case(f"argsort {shape}", [shape], ts.argsort, partial(torch.argsort, stable=True))
    for shape in [(65536, 128), (8, 2**20), (32, 150000)]:
        yield Case(f"topk {shape}", [shape], lambda x: ts.topk(x, 50)[0], partial(torch.topk, k=50))
    for image in [MATRIX, (32, 64, 224, 224)]:
        ours = partial(ts.pad, pad_width=[(0, 0)] * (len(image) - 2) + [(1, 1)] * 2)
        yield Case(f"pad {image}", [image], ours, partial(functional.pad, pad=(1,) * 4))
    for name in ("max_pool2d", "avg_pool2d"):
        yield from layer(name, [(192, 64, 112, 112)], kernel_size=2)
        yield from layer(name, [(192, 64, 112, 112)], kernel_size=3, stride=2, padding=1)
    yield from layer("conv2d", [(128, 256, 56, 56), (256, 1, 3, 3)], padding=1, groups=256)
    yield from layer("group_norm", [(96, 320, 64, 64), (320,), (320,)], num_groups=32)
    for mode in ("nearest", "bilinear"):
        yield from layer("interpolate", [(32, 256, 64, 64)], scale_factor=2, mode=mode)
    rng, place = ts.random.default_rng(0), {"device": "cuda", "dtype": getattr(torch, dtype)}
    for name, peer in (("random", torch.rand), ("standard_normal", torch.randn)):
        draw = partial(getattr(rng, name), MATRIX, dtype)
        yield Case(name, [], draw, partial(peer, MATRIX, **place))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    dtype = parser.parse_args().dtype
    copy_rate = 0.0
    for name, shapes, ours, theirs in cases(dtype):
        given = [torch.randn(each, device="cuda", dtype=getattr(torch, dtype)) for each in shapes]
        shared = [ts.from_dlpack(each) for each in given]
        moved = sum(each.nbytes for each in [ours(*shared), *shared])
        wait = torch.cuda.synchronize
        loops = [Loop(ours, [shared], wait), Loop(theirs, [given], wait)]
        own, peer = (each.seconds for each in time_in_turn(loops, 0.01, share_cores=False))
        copy_rate = copy_rate or moved / min(own, peer)
        print(f"{name:60} {moved / own / copy_rate:4.0%} of copy, {peer / own:5.2f}x PyTorch")


if __name__ == "__main__":
    main()
