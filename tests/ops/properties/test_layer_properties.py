"""Softmax, norms, RoPE, matrix products and attention, with each of their options."""

import numpy as np
from calls import Call, any_operand, draw_operand
from checks import assert_attended
from draws import MAX_RANK, MAX_SIZE, shrunk_to_fit
from laws import for_ops

import tinsmith as ts
from support import assert_close, assert_same, is_float, numpy_dtype, random
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import FLOATS, ROWS


def summed_operand(draw, shape, dtype):
    return any_operand(draw, shape, dtype, is_summed=True)


def draw_companion(draw, shape, dtype):
    """A weight or a table, which may be float32."""
    return summed_operand(draw, shape, draw.choice([dtype, "float32"]))


def values_of(options):
    return {name: getattr(value, "values", value) for name, value in options.items()}


@for_ops("softmax", "log_softmax", "rms_norm", "layer_norm")
def test_normalizations(draw, name):
    dtype, is_norm = draw.dtype(FLOATS), name.endswith("norm")
    shape = draw.shape(least_rank=is_norm)
    x = any_operand(draw, shape, dtype, is_summed=is_norm)
    if is_norm:
        affine = [key for key in ["weight", "bias"][: 1 + (name == "layer_norm")] if draw.one_in(2)]
        options = {key: draw_companion(draw, shape[-1:], dtype) for key in affine}
        options["eps"] = draw.choice([1e-5, 1e-12, 0.5])
    else:
        options = {"axis": draw.axis(max(len(shape), 1))}
    call = Call(draw, getattr(ts, name), x, **options)
    got = np.atleast_1d(call.result(shape, dtype))
    if got.size:
        expected, scale = ROWS[name].expected(np.atleast_1d(x.values), **values_of(options))
        assert_close(got, expected, call.steps(got.shape[options.get("axis", -1)]), scale)


@for_ops("rope")
def test_rope(draw, name):
    dtype, layout = draw.dtype(FLOATS), draw.choice(["bhtd", "bthd"])
    shape = shrunk_to_fit([draw.length(most) for most in (3, 40, 300, 1200)], MAX_SIZE)
    batches, tokens, features = shape[0], shape[layout.index("t")], shape[3]
    pairs = draw.choice([features // 2, features // 4, draw.integer(0, features // 2)])
    options = {"interleaved": draw.one_in(2), "layout": layout}
    rows = tokens + draw.integer(0, 3)
    if draw.one_in(2):
        rows = draw.integer(1, 200)
        positions = draw.indices(draw.choice([(tokens,), (batches, tokens)]), 0, rows - 1)
        options["positions"] = draw_operand(draw, positions)
    table_shape = (*draw.choice([(), (1,), (batches,)]), rows, pairs)
    operands = [summed_operand(draw, shape, dtype)]
    operands += [draw_companion(draw, table_shape, dtype) for _ in ("cos", "sin")]
    expected, scale = ROWS["rope"].expected(
        *(each.values for each in operands), **values_of(options)
    )
    got = Call(draw, ts.rope, *operands, **options).result(shape, dtype)
    assert_close(got, expected, ROWS["rope"].steps, scale=scale)


def draw_product_shapes(draw):
    """Thin, deep or square matrices, or vectors, in batches that broadcast."""
    limits = draw.choice([(9, 9, 9), (200, 300, 200), (4, 2**16, 9), (4, 600, 4200), (4200, 64, 9)])
    m, k, n = shrunk_to_fit([draw.length(most) for most in limits], 2**22)
    if draw.one_in(4):
        m = n = k = min(k, 160)
    most = max(MAX_SIZE // 4 // max(m * k, k * n, m * n, 1), 1)
    batch = draw.shape(most_rank=MAX_RANK - 2, most=min(most, 200)) if draw.one_in(2) else ()
    return [
        (k,) if draw.one_in(8) else (*draw.broadcast_from(batch), *matrix)
        for matrix in [(m, k), (k, n)]
    ]


@for_ops("matmul", "addmm")
def test_products(draw, name):
    dtype = draw.dtype(ROWS[name].dtypes)
    a, b = operands = [summed_operand(draw, shape, dtype) for shape in draw_product_shapes(draw)]
    shape = np.shape(np.zeros(a.values.shape) @ np.zeros(b.values.shape))
    c, factors = np.zeros((), a.values.dtype), {"alpha": 1, "beta": 0}
    if name == "addmm":
        operands = [summed_operand(draw, draw.broadcast_from(shape), dtype), a, b]
        choices = [1, 0, -1, 3, 0.5, -1.75] if is_float(dtype) else [1, 0, -1, 3, 2.0, 2**40 + 1]
        c, factors = operands[0].values, {key: draw.choice(choices) for key in factors}
    call = Call(draw, getattr(ts, name), *operands, **(factors if name == "addmm" else {}))
    got = call.result_or_float32(shape, dtype)
    if is_float(dtype):
        expected, scale = ROWS["addmm"].expected(c, a.values, b.values, **factors)
        assert_close(got, expected, call.steps(a.values.shape[-1]), scale)
    else:
        alpha, beta = (np.array(int(factor)).astype(dtype) for factor in factors.values())
        assert_same(got, beta * c + alpha * (a.values @ b.values))


@for_ops("linear")
def test_linear(draw, name):
    dtype, (x_shape, b_shape) = draw.dtype(FLOATS), draw_product_shapes(draw)
    shape = (*x_shape[:-1], b_shape[-1] if len(b_shape) > 1 else 1)
    shapes = [x_shape, (shape[-1], x_shape[-1]), draw.broadcast_from(shape)]
    operands = [summed_operand(draw, each, dtype) for each in shapes[: draw.integer(2, 3)]]
    call = Call(draw, ts.linear, *operands)
    expected, scale = ROWS["linear"].expected(*(each.values for each in operands))
    assert_close(call.result_or_float32(shape, dtype), expected, call.steps(x_shape[-1]), scale)


def draw_attention_shapes(draw):
    """For decoding, over many keys or with wide heads; or for a prefill."""
    batches, kv_heads, group = draw.length(2), draw.integer(1, 3), draw.choice([1, 1, 2, 3, 5, 8])
    limits = draw.choice([(2, 1500, 128), (3, 40, 1024), (80, 200, 128), (20, 40, 256)])
    queries, keys, key_size = (draw.length(most) for most in limits)
    key_size = draw.choice([max(key_size, 1), 64, 128, 32])
    value_size = draw.length(limits[2]) if draw.one_in(3) else key_size
    return [
        (batches, kv_heads * group, queries, key_size),
        (batches, kv_heads, keys, key_size),
        (batches, kv_heads, keys, value_size),
    ]


def draw_mask(draw, shape, dtype):
    shape, rng = draw.broadcast_from(shape), draw.generator()
    mask = np.asarray(rng.random(shape) < draw.choice([0.5, 0.9, 0.05]))
    if draw.one_in(2):
        added = np.where(mask, random(shape), -np.inf)
        mask = added.astype(numpy_dtype(draw.choice([dtype, "float32"])))
    return draw_operand(draw, mask)


@for_ops("attention")
def test_attention(draw, name):
    dtype, shapes = draw.dtype(FLOATS), draw_attention_shapes(draw)
    operands = [summed_operand(draw, shape, dtype) for shape in shapes]
    rows, (batches, _, keys, value_size) = shapes[0][:3], shapes[2]
    options = {"causal": draw.one_in(2), "scale": draw.choice([None, None, 0.25, -0.125, 0.0])}
    if options["causal"] and draw.one_in(3):
        options["window"] = draw.integer(1, keys + 1)
    if draw.one_in(4):
        options["softcap"] = draw.choice([0.5, 30.0])
    if draw.one_in(4):
        options["sinks"] = draw_companion(draw, rows[1:2], dtype)
    if draw.one_in(2):
        options["mask"] = draw_mask(draw, (*rows, keys), dtype)
    if draw.one_in(2):
        lengths = draw.indices(draw.choice([(), (batches,)]), 0, keys)
        options["kv_length"] = draw_operand(draw, lengths)
    if draw.one_in(3) or (options["causal"] and "kv_length" in options and rows[2] > 1):
        lengths = draw.indices(draw.choice([(), (batches,)]), 0, rows[2])
        options["q_length"] = draw_operand(draw, lengths)
    call = Call(draw, ts.attention, *operands, **options)
    got = call.result((*rows, value_size), dtype)
    if got.size:
        steps = call.steps(keys + shapes[0][3], ROWS["attention"].steps)
        assert_attended(got, *(each.values for each in operands), steps, **values_of(options))


@for_ops("expert_linear")
def test_expert_linear(draw, name):
    dtype, count = draw.dtype(FLOATS), draw.integer(1, 5)
    tokens, picks, depth, columns = (draw.length(most) for most in (40, 3, 300, 70))
    x = summed_operand(draw, draw.choice([(tokens, depth), (tokens, picks, depth)]), dtype)
    w = summed_operand(draw, (count, columns, depth), dtype)
    experts = draw_operand(draw, draw.indices((tokens, picks), -count, count - 1))
    call = Call(draw, ts.expert_linear, x, w, experts)
    expected, scale = ROWS[name].expected(x.values, w.values, experts.values)
    assert_close(call.result((tokens, picks, columns), dtype), expected, call.steps(depth), scale)


@for_ops("quantize")
def test_quantize(draw, name):
    shape = (*draw.shape(most_rank=2, most=60), 32 * draw.integer(1, 9))
    x = summed_operand(draw, shape, draw.dtype(FLOATS))
    draw.skip_if_idle(x.values.size)
    got = Call(draw, ts.quantize, x, "q8_0").run({}).dequantize().numpy()
    expected = ROWS[name].result(x.values).astype(np.float32)
    assert_same(*(np.where(np.isfinite(each), each, np.nan) for each in (got, expected)))


@for_ops("sample")
def test_sample(draw, name):
    shape = (*draw.shape(most_rank=2, most=6), max(draw.length(3000), 1))
    logits, top_k = summed_operand(draw, shape, draw.dtype(FLOATS)), draw.integer(1, 3)
    call = Call(draw, ts.sample, logits, ts.random.default_rng(0), top_k=top_k)
    drawn, values = call.result(shape[:-1], "int64")[..., None], exact(logits.values)
    assert ((values > np.take_along_axis(values, drawn, -1)).sum(-1) < top_k).all()
