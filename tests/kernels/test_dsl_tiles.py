"""@ts.kernel on the tile primitives."""

import numpy as np
import pytest
from dsl_support import load

import python_attention
import tinsmith as ts
from support import each, place

pytestmark = [
    pytest.mark.usefixtures("portable_python_kernels"),
    pytest.mark.devices("sim", "cuda"),
]


@ts.kernel
def product(out: ts.Tensor, a: ts.Tensor, b: ts.Tensor, shift: int):
    team = ts.tile_team(a.dtype, 2, 2)
    left, right = team.stage(32, 16, slots=2), team.stage(64, 16, slots=2)
    total = team.sum(16, 32)
    top, side = 32 * ts.threadgroup_id(1), 64 * ts.threadgroup_id(0)
    for k in range(0, a.shape[1] - shift, 16):
        slot = k // 16 % 2
        team.fetch(left[slot], a, (top, k + shift))
        team.fetch(right[slot], b, (side, k + shift))
        team.wait()
        team.multiply_add(total, left[slot], right[slot].T)
        team.finish(total)
    for r in range(total.rows):
        for c in range(total.columns):
            total[r, c] += 1000 * total.row(r) + total.column(c)
    total.store(out, (top, side))


@each("layout, dtype", [("contiguous", "bfloat16"), ("transposed", "float32")])
def test_a_product(device, layout, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, (rows, 56)).astype(np.float32) for rows in (45, 72))
    rows, columns = np.indices((45, 72))
    for shift in (0, 3):
        out, factors = ts.empty((45, 72)), (place(x.astype(dtype), layout) for x in (a, b))
        product(out, *factors, shift, grid=ts.Grid((2, 2), 128))
        expected = a[:, shift:] @ b[:, shift:].T + 1000 * (rows % 32) + columns % 64
        assert np.array_equal(out.numpy(), expected)
    with pytest.raises(ValueError, match="128 threads a group"):
        product(
            out,
            place(a.astype(dtype), layout),
            place(b.astype(dtype), layout),
            0,
            grid=ts.Grid(1, 64),
        )


def test_the_attention_example(device):
    python_attention.check(2, 75, 32, causal=True)
    for size in (64, 128) if device.kind == "cuda" else ():
        python_attention.check(3, 333, size, causal=size == 64)


@pytest.mark.devices("sim")
@each(
    "line, complaint",
    [
        ("ts.tile_team(ts.float16, 2)", "only one"),
        ("team.stage(24, 16)", "multiples of 16"),
        ("team.fetch(team.stage(16, 16), x, (0,))", "an index for each axis"),
        ("team.fetch(team.stage(16, 16), x, (0, 0))", "the team's dtype"),
        ("team.multiply(x, 1, 2)", "one stage is needed"),
        ("team.sum(16, 16)[0]", "a row and a column"),
        ("team.add()", "a team has no attribute add"),
        ("slot = team.stage(16, 16, 2)[ts.simd_id()]", "can't be named"),
    ],
)
def test_refusals(device, tmp_path, line, complaint):
    source = (
        f"@ts.kernel\ndef f(x: ts.Tensor):\n    team = ts.tile_team(ts.float16, 1)\n    {line}\n"
    )
    with pytest.raises(ts.CompileError, match=rf"\.py:7: .*{complaint}"):
        load(tmp_path, source)["f"].source(ts.empty((16, 16)))
