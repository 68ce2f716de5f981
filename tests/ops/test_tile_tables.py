"""Every row of the tile tables runs, on a problem of its class, and is right."""

import pytest
from checks import assert_attended, assert_product

import tinsmith as ts
from support import place, random
from support.variants import limited
from tinsmith import _core

PRODUCTS, ATTENTION = _core.tile_tables()
HOPPER_MEMORY = 227 << 10
Unit = _core.MatrixUnit

pytestmark = pytest.mark.devices("sim", "cuda")


def spelled(unit, shape):
    return ", ".join(map(str, (unit.name if unit == Unit.cooperative else int(unit), *shape))) + ">"


def each_row(table, slots_at):
    """NVIDIA's own rows run on its GPUs, so that `sim` needs only one for each way to wait."""
    ways = {(row[0], min(row[-1][slots_at], 3)): at for at, row in enumerate(table)}
    apples = [at for at, row in enumerate(table) if row[0] in (Unit.simdgroup, Unit.cooperative)]
    rows = [pytest.param(at, *row, id=spelled(row[0], row[-1])) for at, row in enumerate(table)]
    simulated = pytest.mark.simulated(at=[*apples, *ways.values()])
    return lambda names: lambda test: simulated(pytest.mark.parametrize(f"at, {names}", rows)(test))


def dtype_for(at, unit, itemsize=0):
    if unit > Unit.simdgroup or itemsize == 2:
        return ["bfloat16", "float16"][at % 2]
    return "float32"


def ran(profile, unit, shape):
    return any(run.name.endswith(spelled(unit, shape)) for run in profile.kernels)


@pytest.fixture(autouse=True)
def other_lane_layout(monkeypatch):
    """The double of an M5 has the usual one."""
    monkeypatch.setenv("TINSMITH_LANE_LAYOUT", "other")


def limits_for(device, unit, threads):
    """A row is passed over if an earlier one can run, and some are there for when none can."""
    if device.kind == "cuda" and _core.get_limits(device).matrix_unit < unit != Unit.simdgroup:
        pytest.skip(f"this GPU has no {unit.name}")
    limits = {"matrix_unit": unit, "max_threads": threads, "vendor_gemm": False}
    return limits | ({"threadgroup_memory": HOPPER_MEMORY} if device.kind == "sim" else {})


@each_row(PRODUCTS, slots_at=5)("unit, itemsize, max_rows, memory, shape")
def test_products(device, at, unit, itemsize, max_rows, memory, shape):
    down, across, rows, columns, depth, slots, _ = shape
    # Ragged on every side, and deep enough to go round the slots.
    m, n = min(max(down * rows, 128) - 8, max_rows), max(2 * across * columns, 128) - 8
    k, dtype = (slots + 1) * depth - 8, dtype_for(at, unit, itemsize)
    limits = limits_for(device, unit, 32 * down * across)
    if memory > limits.get("threadgroup_memory", _core.get_limits(device).threadgroup_memory):
        pytest.skip("this GPU has too little threadgroup memory")
    limits |= {"threadgroup_memory": memory, "cores": 1}
    a, b = random((m, k), dtype), random((k, n), dtype, 1)
    layouts = ["contiguous", "transposed"]
    # A GPU has the time for each way round.
    for turn in range(4) if device.kind == "cuda" else [at % 4]:
        with limited(device, **limits), ts.profile() as profile:
            got = place(a, layouts[turn % 2]) @ place(b, layouts[turn // 2])
        assert ran(profile, unit, shape)
        assert_product(got, a, b)


@each_row(ATTENTION, slots_at=3)("unit, max_head_size, max_rows, max_heads_per_core, shape")
def test_attention(device, at, unit, max_head_size, max_rows, max_heads_per_core, shape):
    simds, rows, keys, _, _ = shape
    queries, dtype = min(max(simds * rows, 16) + 8, max_rows), dtype_for(at, unit)
    limits, heads = limits_for(device, unit, 32 * simds), 1
    if queries == max_rows:
        limits, heads = limits | {"cores": 1}, min(max_heads_per_core, 2)
    q = random((1, heads, queries, max_head_size), dtype)
    k = random((1, heads, 3 * keys + 5, max_head_size), dtype, 1)
    v = random((1, heads, 3 * keys + 5, max_head_size if device.kind == "cuda" else 16), dtype, 2)
    with limited(device, **limits), ts.profile() as profile:
        got = ts.attention(place(q), place(k), place(v), causal=True).numpy()
    assert ran(profile, unit, shape)
    assert_attended(got, q, k, v, causal=True)
