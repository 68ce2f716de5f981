// Every op, once. The enum, the families' declarations, the CPU's table and the Python binding
// expand from these rows, and `make generate` writes the C functions, the Python signatures and
// docs/reference.md from them. Nothing depends on their order.
//
//   FAMILY(name, title, note)
//     The rows below it have their CPU kernels in backends/cpu/kernels/NAME.cpp.
//   OP(name, function, functor, domain, flags, summary, parameters...)
//     `function` is in ops/. It takes the op, the parameters, and `out` unless one is a `target`.
//     core/op.h explains the other columns.
//   ELEMENTWISE(the same)
//     An op whose functor is in shaders/lib/elementwise.h, and needs no other kernel.
//   STEP(name)
//     A CPU kernel that only other ops run.
//
// Define those that you need, and include this.
// clang-format off
#ifndef FAMILY
#define FAMILY(...)
#endif
#ifndef OP
#define OP(...)
#endif
#ifndef ELEMENTWISE
#define ELEMENTWISE OP
#endif
#ifndef STEP
#define STEP(...)
#endif

FAMILY(copy, "Copies", "These move values without changing them, unless they cast.")
OP(copy, copy, Identity, storage, plain,
   "A contiguous copy of `src`; or `src`, broadcast and cast into `out`.", value("src"))
OP(copy_nd, copy_nd, none, storage, own_c_function,
   "Copies a block of `shape` between two buffers, casting it to `dst`'s dtype. Strides and "
   "offsets count elements, from each operand's first, as in `as_strided`.",
   tensor("src"), target("dst"), dims("shape"), named(dims("src_strides")), dims("dst_strides"),
   integer("src_offset", "0"), integer("dst_offset", "0"))
OP(concat, concat, none, storage, plain,
   "The tensors joined along an axis. They must match on all the others.",
   tensors("tensors"), axis_or_flat("axis", "0"))
STEP(transpose)

FAMILY(index, "Indices", "Indices may be of any integer dtype, and negative ones count from the end.")
OP(take, take, none, storage, plain,
   "`x[..., indices, ...]`, with the axes of `indices` in place of `axis`.",
   tensor("x"), indices("indices"), axis_or_flat("axis", "0"))
OP(put, put, none, storage, plain,
   "`dst[..., indices, ...] = src`, which broadcasts. Of duplicate indices, one slice wins whole.",
   target("dst"), indices("indices"), tensor("src"), integer("axis", "0"))
OP(take_along_axis, take, none, storage, plain,
   "Picks from each line along `axis` by its own indices, which have the rank of `x`.",
   tensor("x"), indices("indices"), axis_or_flat("axis"))
OP(put_along_axis, put, none, storage, plain,
   "Writes `src`, which broadcasts, to the places that `take_along_axis` would read.",
   target("dst"), indices("indices"), tensor("src"), integer("axis"))
STEP(check_indices)

FAMILY(elementwise, "Element-wise ops", "The operands broadcast.")
ELEMENTWISE(negative, map, Negative, numbers, plain, "`-x`.", x)
ELEMENTWISE(abs, map, Abs, arithmetic, plain, "The absolute value.", x)
ELEMENTWISE(relu, map, Relu, numbers, plain, "`max(x, 0)`. NaN stays NaN.", x)
ELEMENTWISE(exp, map, Exp, to_float, plain, "e to the power of x.", x)
ELEMENTWISE(log, map, Log, to_float, plain, "The natural logarithm.", x)
ELEMENTWISE(sqrt, map, Sqrt, to_float, plain, "The square root.", x)
ELEMENTWISE(rsqrt, map, Rsqrt, to_float, plain, "`1 / sqrt(x)`.", x)
ELEMENTWISE(sin, map, Sin, to_float, plain, "The sine, of radians.", x)
ELEMENTWISE(cos, map, Cos, to_float, plain, "The cosine, of radians.", x)
ELEMENTWISE(tanh, map, Tanh, to_float, plain, "The hyperbolic tangent.", x)
ELEMENTWISE(erf, map, Erf, to_float, plain, "The error function.", x)
ELEMENTWISE(sigmoid, map, Sigmoid, to_float, plain, "`1 / (1 + exp(-x))`.", x)
ELEMENTWISE(silu, map, Silu, floats, plain, "`x * sigmoid(x)`.", x)
ELEMENTWISE(gelu, gelu, Gelu, floats, own_c_function,
            "`x / 2 * (1 + erf(x / sqrt(2)))`. The tanh approximation has "
            "`tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))` in place of the `erf`.",
            x, named(choice("approximate", "none", "tanh")))
ELEMENTWISE(gelu_tanh, map, GeluTanh, floats, only_in_c, "The tanh approximation of `gelu`.", x)
ELEMENTWISE(swiglu, map, Swiglu, floats, plain, "`silu(gate) * up`.", value("gate"), value("up"))
ELEMENTWISE(add, map, Add, arithmetic, plain, "`x + y`.", x, y)
ELEMENTWISE(subtract, map, Subtract, numbers, plain, "`x - y`.", x, y)
ELEMENTWISE(multiply, map, Multiply, arithmetic, plain, "`x * y`.", x, y)
ELEMENTWISE(divide, map, Divide, to_float, plain, "`x / y`.", x, y)
ELEMENTWISE(maximum, map, Maximum, arithmetic, picks, "The larger, or NaN if either is.", x, y)
ELEMENTWISE(minimum, map, Minimum, arithmetic, picks, "The smaller, or NaN if either is.", x, y)
ELEMENTWISE(clip, clip, Clip, arithmetic, picks,
            "`minimum(maximum(x, min), max)`. A missing bound is no bound.",
            x, maybe(value("min")), maybe(value("max")))
ELEMENTWISE(equal, map, Equal, arithmetic, if_equal, "`x == y`.", x, y)
ELEMENTWISE(not_equal, map, NotEqual, arithmetic, if_less | if_greater, "`x != y`.", x, y)
ELEMENTWISE(less, map, Less, arithmetic, if_less, "`x < y`.", x, y)
ELEMENTWISE(less_equal, map, LessEqual, arithmetic, if_less | if_equal, "`x <= y`.", x, y)
ELEMENTWISE(greater, map, Less, arithmetic, swaps | if_greater, "`x > y`.", x, y)
ELEMENTWISE(greater_equal, map, LessEqual, arithmetic, swaps | if_greater | if_equal, "`x >= y`.", x, y)
ELEMENTWISE(logical_not, map, LogicalNot, booleans, plain, "`not x`.", x)
ELEMENTWISE(logical_and, map, Multiply, booleans, plain, "`x and y`.", x, y)
ELEMENTWISE(logical_or, map, Add, booleans, plain, "`x or y`.", x, y)
ELEMENTWISE(logical_xor, map, NotEqual, booleans, plain, "`x != y`.", x, y)
OP(where, where, Where, storage, plain, "`x` where `cond` is not zero, and `y` elsewhere.",
   value("cond"), x, y)
STEP(chain)

FAMILY(reduce, "Reductions",
       "These go over one axis, several, or all. NaN propagates, and ties go to the first index.")
OP(sum, reduce, Sum, arithmetic, plain, "The sum. Integers and booleans give a 64-bit integer.",
   tensor("x"), axes, keepdims)
OP(prod, reduce, Prod, arithmetic, plain,
   "The product. Integers and booleans give a 64-bit integer. A partial product never overflows.",
   tensor("x"), axes, keepdims)
OP(mean, reduce, Mean, arithmetic, plain, "The mean. Integers and booleans give float32.",
   tensor("x"), axes, keepdims)
OP(min, reduce, Min, arithmetic, plain, "The smallest value. An empty axis is an error.",
   tensor("x"), axes, keepdims)
OP(max, reduce, Max, arithmetic, plain, "The largest value. An empty axis is an error.",
   tensor("x"), axes, keepdims)
OP(argmin, reduce, ArgMin, arithmetic, plain,
   "The int64 index of the first smallest value or NaN. Several axes count as one.",
   tensor("x"), axes, keepdims)
OP(argmax, reduce, ArgMax, arithmetic, plain,
   "The int64 index of the first largest value or NaN. Several axes count as one.",
   tensor("x"), axes, keepdims)

FAMILY(normalize, "Softmax and norms", "A norm's `weight` and `bias` may be float32.")
OP(softmax, softmax, Softmax, floats, plain,
   "`exp(x) / sum(exp(x))` along an axis. A row of all -inf gives NaN.",
   tensor("x"), integer("axis", "-1"))
OP(log_softmax, softmax, LogSoftmax, floats, plain,
   "`x - log(sum(exp(x)))` along an axis. A row of all -inf gives NaN.",
   tensor("x"), integer("axis", "-1"))
OP(rms_norm, norm, RmsNorm, floats, plain,
   "`x / sqrt(mean(x^2) + eps) * weight`, along the last axis.",
   tensor("x"), maybe(tensor("weight")), named(real("eps", "1e-5")))
OP(layer_norm, norm, LayerNorm, floats, plain,
   "`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis. The variance is the "
   "biased one.",
   tensor("x"), maybe(tensor("weight")), maybe(tensor("bias")), named(real("eps", "1e-5")))

FAMILY(rope, "Rotary position embedding", "")
OP(rope, rope, none, floats, own_c_function,
   "Turns each pair (a, b) into `(a * cos - b * sin, a * sin + b * cos)`.\n\n"
   "`layout` names x's axes: batch, head, token and feature. The tables are [T', R/2] or "
   "[B, T', R/2], and may be float32. Pairs are (j, j + R/2), or (2j, 2j + 1) if `interleaved`; "
   "features past R pass through. Token t uses row t, or else `positions[t]` or `positions[b, t]`.",
   tensor("x"), tensor("cos"), tensor("sin"), named(flag("interleaved")),
   choice("layout", "bhtd", "bthd"), maybe(indices("positions")))

FAMILY(matmul, "Matrix products", "They follow NumPy's rules for batches and vectors, and never use TF32.")
OP(matmul, matmul, none, arithmetic, plain, "`a @ b`.", tensor("a"), tensor("b"))
OP(addmm, addmm, none, numbers, plain,
   "`beta * c + alpha * (a @ b)`. `c` broadcasts, and is not read if `beta` is 0; `a` and `b` "
   "always are. For integers, `alpha` and `beta` must be whole.",
   tensor("c"), tensor("a"), tensor("b"), named(number("alpha", "1.0")), number("beta", "1.0"))
OP(linear, linear, none, numbers, plain,
   "`x @ w.T + bias`, for x [..., K] and w [N, K], rounded once.",
   tensor("x"), tensor("w"), maybe(tensor("bias")))

FAMILY(attention, "Attention", "")
OP(attention, attention, none, floats, own_c_function,
   "`softmax(scale * q @ k.mT + mask) @ v`, without ever holding all the scores.\n\n"
   "q is [B, H, Tq, D], k is [B, Hkv, Tk, D] and v is [B, Hkv, Tk, Dv], with H a multiple of Hkv, "
   "and D and Dv at most 1024. `scale` is `1 / sqrt(D)` by default.\n\n"
   "`mask` broadcasts to [B, H, Tq, Tk], and is boolean (True attends) or added; an integer one "
   "could mean either, and is refused. `kv_length`, of shape [] or [B], is the number of keys in "
   "use; the rest are never read. `q_length` is the same for a q that is padded on the right. "
   "`causal` aligns the last query in use with the last key in use, and needs `q_length` if a "
   "`kv_length` is from 1 to Tq - 1. A query that sees no key, or is padding, gives zeros. What a "
   "hidden key or its value holds does not matter, even NaN.",
   tensor("q"), tensor("k"), tensor("v"), named(maybe(tensor("mask"))), flag("causal"),
   maybe(real("scale")), maybe(indices("kv_length")), maybe(indices("q_length")))

#undef FAMILY
#undef OP
#undef ELEMENTWISE
#undef STEP
// clang-format on
