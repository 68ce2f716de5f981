"""What a small op and a replayed op cost on CUDA, beside PyTorch and the bare driver."""

from __future__ import annotations

import ctypes
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

import tinsmith as ts

CALLS = 5000
CHAIN = 100
ROUNDS = 15

Loop = Callable[[], object]


def load_bare_driver() -> ctypes.CDLL:
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    source = Path(__file__).with_name("bare_launch.c")
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/bare.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(library)


def checked(status: int) -> None:
    if status != 0:
        raise RuntimeError("a call of the CUDA driver failed")


def repeat(op: Callable[..., object], *operands: object, calls: int = CALLS) -> Loop:
    def loop() -> None:
        for _ in range(calls):
            op(*operands)
        torch.cuda.synchronize()

    return loop


def chain(x: ts.Tensor) -> ts.Tensor:
    """Of scans, which don't fuse."""
    for _ in range(CHAIN):
        x = ts.cumsum(x)
    return x


def microseconds(loops: dict[str, Loop]) -> dict[str, float]:
    """For one op: the median over rounds in which each loop takes a turn."""
    times: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(ROUNDS):
        for name, loop in loops.items():
            start = time.perf_counter()
            loop()
            times[name].append((time.perf_counter() - start) / CALLS * 1e6)
    return {name: statistics.median(taken) for name, taken in times.items()}


def main() -> None:
    bare = load_bare_driver()
    checked(bare.prepare(CHAIN))
    theirs = torch.randn(16, device="cuda")
    ours = ts.from_dlpack(theirs)
    graph = ts.capture(chain, ours)
    assert graph.launches == CHAIN
    assert graph(ours).tolist() == chain(ours).tolist()
    cost = microseconds(
        {
            "launch": lambda: checked(bare.run_launches(CALLS)),
            "node": lambda: checked(bare.run_chains(CALLS // CHAIN)),
            "replay": repeat(graph, ours, calls=CALLS // CHAIN),
            "add": repeat(ts.add, ours, ours),
            "torch add": repeat(torch.add, theirs, theirs),
            "softmax": repeat(ts.softmax, ours, -1),
            "torch softmax": repeat(torch.softmax, theirs, -1),
            "where": repeat(ts.where, ours > 0, ours, ours),
            "torch where": repeat(torch.where, theirs > 0, theirs, theirs),
        }
    )
    print(f"{ours.device.name}, 16 elements. A bare cuLaunchKernel takes {cost['launch']:.2f} us.")
    for op in ("add", "softmax", "where"):
        print(
            f"{op:8} {cost[op]:5.2f} us: {cost[op] / cost['launch']:.2f}x a bare launch, "
            f"{cost[op] / cost[f'torch {op}']:.2f}x PyTorch's time"
        )
    print(
        f"replayed {cost['replay']:5.2f} us: {cost['replay'] / cost['node']:.2f}x a bare graph "
        f"node, in chains of {CHAIN}"
    )


if __name__ == "__main__":
    main()
