"""SIMD-group and quad-group functions, and simdgroup_matrix."""

import numpy as np
import pytest
from expressions import assert_exact, evaluate, like

import tinsmith as ts
from support import each, numpy_dtype, random

pytestmark = pytest.mark.devices("sim", "cuda")

GROUPS = {"simd": 32, "quad": 4}
# Which threads of one threadgroup make the call.
ACTIVE = {
    "whole": np.ones(64, bool),
    "part-filled": np.ones(45, bool),
    "divergent": random(96, "bool"),
    "sparse": np.isin(np.arange(70), [5, 31, 32, 69]),
}


def summed_in_pairs(values, lanes):
    """The order that both targets promise."""
    if len(lanes) == 1:
        return values[0]
    upper = lanes >> (int(lanes[0] ^ lanes[-1]).bit_length() - 1) & 1 == 1
    return sum(summed_in_pairs(values[half], lanes[half]) for half in (~upper, upper))


def across_lanes(inputs, peers, own, width):
    """What the thread `own` gets, when the threads `peers` are the active ones of its group."""
    x, n, pair, factor, small = (inputs[name] for name in ("x", "n", "pair", "factor", "small"))
    below, up_to = peers[peers < own], peers[peers <= own]
    votes = sum(1 << int(peer) % width for peer in peers if n[peer] > 0)
    active = sum(1 << int(peer) % width for peer in peers)
    return {
        "$_sum(x)": summed_in_pairs(x[peers], peers),
        "$_sum(x * x)": summed_in_pairs(x[peers] ** 2, peers),
        "$_sum(pair)": pair[peers].sum(0),
        "$_sum(small)": small[peers].sum(dtype=np.uint8),
        "$_product(factor)": factor[peers].prod(),
        "$_min(x)": x[peers].min(),
        "$_max(lane % 2 == 1 ? NAN : x)": np.fmax.reduce(np.where(peers % 2, np.nan, x[peers])),
        "$_max(n)": n[peers].max(),
        "$_min(pair)": pair[peers].min(0),
        "$_and(n | 0xff0)": np.bitwise_and.reduce(n[peers] | 0xFF0),
        "$_or(n & 0x111)": np.bitwise_or.reduce(n[peers] & 0x111),
        "$_xor(n)": np.bitwise_xor.reduce(n[peers]),
        "$_prefix_inclusive_sum(n)": n[up_to].sum(),
        "$_prefix_exclusive_sum(pair)": pair[below].sum(0),
        "$_prefix_inclusive_product(factor)": factor[up_to].prod(),
        "$_prefix_exclusive_product(factor)": factor[below].prod(),
        "$_broadcast_first(pair)": pair[peers[0]],
        "$_shuffle(x, ctz(uint($_vote::vote_t($_active_threads_mask()))))": x[peers[0]],
        "$_is_first()": own == peers[0],
        "$_all(n > -3000)": np.all(n[peers] > -3000),
        "$_any(n > 3000)": np.any(n[peers] > 3000),
        "as_type<ushort2>(uint($_vote::vote_t($_ballot(n > 0))))": divmod(votes, 2**16)[::-1],
        "$_active_threads_mask().all()": active == 2**width - 1,
        # The lanes leave the loop at different turns.
        "$_sum(power_of_five(lane))": sum(pow(5, int(peer) % 32, 251) for peer in peers),
    }


POWER = """uint power_of_five(uint exponent) {
  uint power = 1;
  for (uint i = 0; i < exponent; ++i) power = power * 5 % 251;
  return power;
}"""


@each("pattern", ACTIVE)
def test_functions_of_the_active_lanes(build, pattern):
    active = ACTIVE[pattern]
    count = len(active)
    inputs = {
        "active": active,
        "x": random(count),
        "n": random(count, "int32") >> 19,
        "pair": np.round(random((count, 2), scale=9)).astype(np.float16),
        "factor": np.array([0.5, -1, 2], np.float32)[random(count, "uint8") % 3],
        "small": random(count, "uint8"),
    }
    threads, expected = np.flatnonzero(active), {}
    for group, width in GROUPS.items():
        for own in threads:
            peers = threads[threads // width == own // width]
            for call, value in across_lanes(inputs, peers, own, width).items():
                expected.setdefault(call.replace("$", group), []).append(value)
    options = {"declarations": POWER, "condition": "active", "grid": ts.Grid(1, count)}
    found = evaluate(build, list(expected), inputs, **options)
    for call, values in expected.items():
        np.testing.assert_array_equal(like(values, found[call][active]), values, err_msg=call)


def test_shuffles(build):
    x, filling = random(64), random(64, seed=1)
    triple, narrow = random((64, 3), "float16"), random(64, "int8")
    own, expected = np.arange(64), {}

    def rotated(by, width):
        return own - own % width + (own + by) % width

    def inside(by, width):
        return (own + by) // width == own // width

    for group, width in GROUPS.items():
        expected |= {
            f"{group}_broadcast(narrow, 2)": narrow[own - own % width + 2],
            f"{group}_shuffle(triple, lane * 3 % {width})": triple[rotated(2 * own, width)],
            f"{group}_shuffle_xor(triple, 3)": triple[own ^ 3],
        }
        for way, by in (("up", -1), ("down", 3)):
            source = rotated(by, width)
            kept = np.where(inside(by, width), x[source], x)
            expected[f"{group}_shuffle_{way}(x, {abs(by)})"] = kept
            expected[f"{group}_shuffle_rotate_{way}(x, {abs(by)})"] = x[source]
            for modulo, extra in ((width, ""), (4, ", 4")):
                source = rotated(by, modulo)
                call = f"{group}_shuffle_and_fill_{way}(x, filling, {abs(by)}{extra})"
                expected[call] = np.where(inside(by, modulo), x[source], filling[source])
    inputs = {"x": x, "filling": filling, "triple": triple, "narrow": narrow}
    assert_exact(build, expected, inputs, grid=ts.Grid(1, 64))


@pytest.mark.devices("sim")
def test_a_shuffle_down_from_past_a_part_filled_group_is_a_fault(build):
    with pytest.raises(ts.KernelFault, match="a shuffle from an inactive lane"):
        evaluate(build, ["simd_shuffle_down(x, 1)"], {"x": random(40)}, grid=ts.Grid(1, 40))


MATRICES = """
template <typename T>
void products(device const T* a, device const half* b, device float* out, uint lane) {
  simdgroup_matrix<T, 8, 8> left, right, square;
  simdgroup_half8x8 other;
  simdgroup_float8x8 sums(2.0f);
  simdgroup_load(left, a, 16);
  simdgroup_load(right, a, 16, ulong2(8, 1), true);
  simdgroup_load(other, b);
  simdgroup_multiply_accumulate(sums, left, right, sums);
  simdgroup_store(sums, out);
  square = left * simdgroup_matrix<T, 8, 8>(T(3));
  simdgroup_multiply(sums, square, other);
  simdgroup_store(sums, out + 64, 8, 0, true);

  // As MLX places elements, and where only some lanes are.
  const uint row = (lane / 4 & 4) + lane / 2 % 4, column = (lane / 4 & 2) * 2 + lane % 2 * 2;
  square = make_filled_simdgroup_matrix<T, 8>(T(1));
  if (row != 2) {
    reinterpret_cast<thread vec<T, 2>&>(square.thread_elements()) =
        vec<T, 2>(a[16 * row + column], a[16 * row + column + 1]);
  }
  simdgroup_multiply(sums, square, right);
  for (uint i = 0; i < 2; ++i) out[128 + 8 * row + column + i] = sums.thread_elements()[i];
}

kernel void multiply(device const float* f, device const half* h, device const bfloat* bf,
                     device const half* b, device float* out,
                     uint lane [[thread_index_in_simdgroup]]) {
  products(f, b, out, lane);
  products(h, b, out + 192, lane);
  products(bf, b, out + 384, lane);
}
"""


def test_simdgroup_matrices_have_the_layout_that_mlx_assumes(build):
    a, b = np.round(random((9, 16), scale=4)), np.round(random((8, 8), scale=4))
    operands = [a.astype(numpy_dtype(dtype)) for dtype in ("float32", "float16", "bfloat16")]
    out = ts.zeros((3, 3, 8, 8))
    multiply = build(MATRICES, "multiply")
    multiply(*map(ts.asarray, [*operands, b.astype(np.float16)]), out, grid=ts.Grid(1, 32))
    left, right = a[:8, :8], a[1:, 8:].T
    placed = np.where(np.arange(8)[:, None] == 2, 1, left)
    expected = [left @ right + 2 * np.eye(8), (3 * left @ b).T, placed @ right]
    np.testing.assert_array_equal(out.numpy(), [expected] * 3)
