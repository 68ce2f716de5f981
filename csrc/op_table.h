// Every op, once. The enum, the families' declarations, the CPU's table and the Python binding
// expand from these rows, and `make generate` writes the C functions, the Python signatures and
// docs/reference.md from them. Nothing depends on their order.
//
//   FAMILY(name, title, note)
//     The rows below it have their CPU kernels in backends/cpu/kernels/NAME.cpp.
//   COMPOSITIONS(name, title, note)
//     The same for ops that are made of others, and have no kernels.
//   OP(name, function, functor, domain, flags, summary, parameters...)
//     `function` is in ops/. It takes the op, the parameters, and `out` unless one is a `target`.
//     core/op.h explains the other columns.
//   ELEMENTWISE(the same)
//     An op whose functor is in shaders/lib/elementwise.h, and needs no other kernel.
//   RESULTS(name, their names...)
//     For an op that has several. Its function takes an `out` for each.
//   STEP(name)
//     A CPU kernel that only other ops run.
//
// Define those that you need, and include this.
// clang-format off
#ifndef FAMILY
#define FAMILY(...)
#endif
#define COMPOSITIONS(...)
#ifndef OP
#define OP(...)
#endif
#ifndef ELEMENTWISE
#define ELEMENTWISE OP
#endif
#ifndef RESULTS
#define RESULTS(...)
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
OP(take, take, none, storage, takes_quantized,
   "`x[..., indices, ...]`, with the axes of `indices` in place of `axis`.",
   tensor("x"), indices("indices"), axis_or_flat("axis", "0"))
OP(put, put, none, storage, plain,
   "`dst[..., indices, ...] = src`, which broadcasts. Of duplicate indices, one slice wins whole.",
   target("dst"), indices("indices"), tensor("src"), integer("axis", "0"))
OP(take_along_axis, take, none, storage, plain,
   "Picks from each line along `axis` by its own indices, which have the rank of `x`.",
   tensor("x"), indices("indices"), axis_or_flat("axis", "-1"))
OP(put_along_axis, put, none, storage, plain,
   "Writes `src`, which broadcasts, to the places that `take_along_axis` would read.",
   target("dst"), indices("indices"), tensor("src"), integer("axis"))
STEP(check_indices)

FAMILY(scatter, "Sums by index", "They give the same bits each time.")
OP(scatter_add, scatter_add, none, numbers, plain,
   "As `put`, but it adds to `dst`, and duplicate indices add up.",
   target("dst"), indices("indices"), tensor("src"), integer("axis", "0"))
OP(bincount, bincount, none, numbers, plain,
   "How often each number from 0 up is in the vector x, or the sum of its `weights`. It waits for "
   "the largest; in a capture, `minlength` is the length.",
   indices("x"), maybe(tensor("weights")), named(integer("minlength", "0")))

COMPOSITIONS(arrange, "Rearranging", "")
OP(stack, stack, none, storage, plain, "The tensors, all of one shape, along a new axis.",
   tensors("tensors"), integer("axis", "0"))
OP(tile, tile, none, storage, plain, "x, laid end to end this many times along each of the last axes.",
   tensor("x"), dims("repetitions"))
OP(repeat, repeat, none, storage, plain,
   "Each element along an axis, as often as a number says. For a vector of numbers it waits.",
   tensor("x"), value("repeats"), axis_or_flat("axis", "None"))
OP(roll, roll, none, storage, plain,
   "Moves elements on by `shift`, and brings those that pass the end round to the start. With no "
   "axis, it rolls the flat elements.", tensor("x"), dims("shift"), axes)
OP(tril, triangle, none, storage, plain, "Each matrix, with zeros above its kth diagonal.",
   tensor("x"), integer("k", "0"))
OP(triu, triangle, none, storage, plain, "Each matrix, with zeros below its kth diagonal.",
   tensor("x"), integer("k", "0"))

FAMILY(pad, "Padding", "")
OP(pad, pad, none, storage, own_python_function,
   "x with a border, of a width before and after each axis. Python takes NumPy's `pad_width`. `mode` is "
   "'constant', 'edge' or 'reflect'.",
   tensor("x"), dims("before"), dims("after"), text("mode"), number("constant_values"))

FAMILY(elementwise, "Element-wise ops", "The operands broadcast.")
ELEMENTWISE(negative, map, Negative, numbers, plain, "`-x`.", x)
ELEMENTWISE(abs, map, Abs, arithmetic, plain, "The absolute value.", x)
OP(positive, positive, none, numbers, plain, "`+x`.", x)
ELEMENTWISE(sign, map, Sign, numbers, plain, "-1, 0 or 1. NaN stays NaN.", x)
ELEMENTWISE(square, map, Squared, numbers, plain, "`x * x`.", x)
ELEMENTWISE(reciprocal, map, Reciprocal, to_float, plain, "`1 / x`.", x)
ELEMENTWISE(floor, map, Floor, arithmetic, plain, "Rounds down.", x)
ELEMENTWISE(ceil, map, Ceil, arithmetic, plain, "Rounds up.", x)
ELEMENTWISE(trunc, map, Trunc, arithmetic, plain, "Rounds towards zero.", x)
ELEMENTWISE(round, map, Round, arithmetic, plain, "Rounds to the nearest, and a tie to the even one.", x)
ELEMENTWISE(isnan, map, IsNan, to_float, gives_bool, "Whether it is NaN.", x)
ELEMENTWISE(isinf, map, IsInf, to_float, gives_bool, "Whether it is infinite.", x)
ELEMENTWISE(isfinite, map, IsFinite, to_float, gives_bool, "Whether it is neither.", x)
ELEMENTWISE(signbit, map, SignBit, to_float, gives_bool | signs_only, "Whether it is negative, or -0.", x)
ELEMENTWISE(relu, map, Relu, numbers, plain, "`max(x, 0)`. NaN stays NaN.", x)
ELEMENTWISE(exp, map, Exp, to_float, plain, "e to the power of x.", x)
ELEMENTWISE(log, map, Log, to_float, plain, "The natural logarithm.", x)
ELEMENTWISE(expm1, map, Expm1, to_float, plain, "`exp(x) - 1`, precise near 0.", x)
ELEMENTWISE(log1p, map, Log1p, to_float, plain, "`log(1 + x)`, precise near 0.", x)
ELEMENTWISE(log2, map, Log2, to_float, plain, "The logarithm to base 2.", x)
ELEMENTWISE(log10, map, Log10, to_float, plain, "The logarithm to base 10.", x)
ELEMENTWISE(sqrt, map, Sqrt, to_float, plain, "The square root.", x)
ELEMENTWISE(rsqrt, map, Rsqrt, to_float, plain, "`1 / sqrt(x)`.", x)
ELEMENTWISE(sin, map, Sin, to_float, plain, "The sine, of radians.", x)
ELEMENTWISE(cos, map, Cos, to_float, plain, "The cosine, of radians.", x)
ELEMENTWISE(tan, map, Tan, to_float, plain, "The tangent, of radians.", x)
ELEMENTWISE(asin, map, Asin, to_float, plain, "The inverse sine.", x)
ELEMENTWISE(acos, map, Acos, to_float, plain, "The inverse cosine.", x)
ELEMENTWISE(atan, map, Atan, to_float, plain, "The inverse tangent.", x)
ELEMENTWISE(sinh, map, Sinh, to_float, plain, "The hyperbolic sine.", x)
ELEMENTWISE(cosh, map, Cosh, to_float, plain, "The hyperbolic cosine.", x)
ELEMENTWISE(asinh, map, Asinh, to_float, plain, "The inverse hyperbolic sine.", x)
ELEMENTWISE(acosh, map, Acosh, to_float, plain, "The inverse hyperbolic cosine.", x)
ELEMENTWISE(atanh, map, Atanh, to_float, plain, "The inverse hyperbolic tangent.", x)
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
ELEMENTWISE(floor_divide, map, FloorDivide, numbers, plain,
            "`x // y`, rounded down. An integer over 0 gives 0.", x, y)
ELEMENTWISE(remainder, map, Remainder, numbers, plain,
            "`x % y`, with the sign of y. An integer over 0 gives 0.", x, y)
ELEMENTWISE(pow, power, Pow, numbers, plain,
            "`x ** y`. For integers, a negative scalar y is an error, and one in a tensor gives the "
            "fraction's whole part.", x, y)
ELEMENTWISE(atan2, map, Atan2, to_float, plain, "The angle of the point (x, y).", y, x)
ELEMENTWISE(hypot, map, Hypot, to_float, plain, "`sqrt(x * x + y * y)`, with no overflow on the way.", x, y)
ELEMENTWISE(logaddexp, map, LogAddExp, to_float, plain, "`log(exp(x) + exp(y))`.", x, y)
ELEMENTWISE(copysign, map, CopySign, to_float, signs_only, "The size of x, with the sign of y.", x, y)
OP(nextafter, next_after, NextAfter, to_float, plain,
   "The next value of the dtype after x, towards y.", tensor("x"), tensor("y"))
ELEMENTWISE(bitwise_and, map, BitwiseAnd, bits, plain, "`x & y`.", x, y)
ELEMENTWISE(bitwise_or, map, BitwiseOr, bits, plain, "`x | y`.", x, y)
ELEMENTWISE(bitwise_xor, map, BitwiseXor, bits, plain, "`x ^ y`.", x, y)
OP(bitwise_invert, invert, none, bits, plain, "`~x`.", x)
ELEMENTWISE(bitwise_left_shift, map, ShiftLeft, integers, plain,
            "`x << y`. A y that is negative or past the width shifts all bits out.", x, y)
ELEMENTWISE(bitwise_right_shift, map, ShiftRight, integers, plain,
            "`x >> y`, which keeps the sign. A y that is negative or past the width shifts all bits out.", x, y)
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
OP(sum, reduce, Sum, arithmetic, takes_dtype, "The sum. Integers and booleans give a 64-bit integer.",
   tensor("x"), axes, keepdims)
OP(prod, reduce, Prod, arithmetic, takes_dtype,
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
OP(var, variance, Variance, to_float, plain,
   "The sum of squared distances from the mean, over their number less `correction`.",
   tensor("x"), axes, named(real("correction", "0.0")), keepdims)
OP(std, variance, none, to_float, plain, "The square root of `var`.",
   tensor("x"), axes, named(real("correction", "0.0")), keepdims)
OP(logsumexp, reduce, LogSumExp, to_float, plain, "`log(sum(exp(x)))`, with no overflow on the way.",
   tensor("x"), axes, keepdims)
OP(all, reduce_truths, none, storage, plain, "Whether none is zero.", tensor("x"), axes, keepdims)
OP(any, reduce_truths, none, storage, plain, "Whether any is not zero.", tensor("x"), axes, keepdims)
OP(count_nonzero, reduce_truths, none, storage, plain, "How many are not zero, as int64.",
   tensor("x"), axes, keepdims)

FAMILY(scan, "Running totals",
       "They accumulate as `sum` and `prod` do. With no axis, they go over the flat elements.")
OP(cumulative_sum, scan, Sum, arithmetic, takes_dtype,
   "The sum up to each element. `include_initial` puts a 0 first.",
   tensor("x"), axis_or_flat("axis", "None"), named(flag("include_initial")))
OP(cumulative_prod, scan, Prod, arithmetic, takes_dtype,
   "The product up to each element. `include_initial` puts a 1 first.",
   tensor("x"), axis_or_flat("axis", "None"), named(flag("include_initial")))
OP(cumsum, scan, none, arithmetic, takes_dtype, "`cumulative_sum`.", tensor("x"), axis_or_flat("axis", "None"))
OP(cumprod, scan, none, arithmetic, takes_dtype, "`cumulative_prod`.", tensor("x"), axis_or_flat("axis", "None"))
OP(diff, differences, none, arithmetic, plain,
   "Each element less the one before, n times over, after `prepend` and `append` have been joined "
   "on. For booleans, whether they differ.",
   tensor("x"), integer("n", "1"), integer("axis", "-1"), maybe(tensor("prepend")), maybe(tensor("append")))

FAMILY(sort, "Sorting and searching",
       "Every sort is stable, takes -0 and +0 as equal, and puts NaN last. Indices are int64.")
OP(sort, sorted, none, storage, plain, "The values in order along an axis.",
   tensor("x"), axis_or_flat("axis", "-1"), named(flag("descending")), flag("stable", "True"))
OP(argsort, sorted, none, storage, plain, "The indices that sort x along an axis.",
   tensor("x"), axis_or_flat("axis", "-1"), named(flag("descending")), flag("stable", "True"))
OP(topk, top_k, none, storage, plain,
   "The k largest or smallest, best first. Ties go to the lower index, and NaN counts as the largest.",
   tensor("x"), integer("k"), integer("axis", "-1"), named(flag("largest", "True")))
RESULTS(topk, "values", "indices")
OP(searchsorted, search_sorted, none, storage, plain,
   "Where each of `values` would go in the vector x, which is sorted, or which `sorter` sorts: "
   "before its equals, or after them.",
   tensor("x"), tensor("values"), choice("side", "left", "right"), maybe(indices("sorter")))
OP(isin, is_in, none, arithmetic, plain, "Whether each of x equals any of `values`, or with `invert` none.",
   tensor("x"), tensor("values"), named(flag("invert")))

COMPOSITIONS(sets, "Shapes that depend on values",
             "These wait for the device, and a capture refuses them. Each NaN is unique.")
OP(nonzero, nonzero, none, storage, own_python_function,
   "For each axis, the indices of the elements that are not zero. In C they are one tensor's rows.",
   tensor("x"))
OP(unique_values, unique_values, none, arithmetic, plain, "The distinct values, sorted.", tensor("x"))
OP(unique_counts, unique, none, arithmetic, plain, "With how often each occurs.", tensor("x"))
RESULTS(unique_counts, "values", "counts")
OP(unique_inverse, unique, none, arithmetic, plain, "With each element's index among them.", tensor("x"))
RESULTS(unique_inverse, "values", "inverse_indices")
OP(unique_all, unique, none, arithmetic, plain, "With both, and the flat index of each one's first.", tensor("x"))
RESULTS(unique_all, "values", "indices", "inverse_indices", "counts")

FAMILY(generate, "Ranges and random numbers",
       "`state` is two uint64: a key, and the number of draws so far, which each call raises.")
OP(fill_range, fill_range, none, numbers, own_python_function,
   "Fills `dst` with the integers from `start` on, `step` apart, in the order of its elements.",
   target("dst"), integer("start"), integer("step"))
OP(fill_uniform, fill_random, none, floats, own_python_function,
   "Fills `dst` with random numbers from `low` up to, but not including, `high`.",
   target("dst"), target("state"), number("low"), number("high"))
OP(fill_normal, fill_random, none, floats, own_python_function,
   "Fills `dst` with normal random numbers.",
   target("dst"), target("state"), number("mean"), number("deviation"))
OP(fill_integers, fill_random, none, bits, own_python_function,
   "Fills `dst` with random integers from `lowest` to `highest`, both included.",
   target("dst"), target("state"), number("lowest"), number("highest"))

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
OP(group_norm, group_norm, GroupNorm, floats, plain,
   "`layer_norm` over each group of channels and all their pixels, with a weight and a bias for "
   "each channel. The channels are on axis 1, or with `channels_last` on the last.",
   tensor("input"), integer("num_groups"), maybe(tensor("weight")), maybe(tensor("bias")),
   real("eps", "1e-5"), channels_last)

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
OP(linear, linear, none, numbers, takes_quantized,
   "`x @ w.T + bias`, for x [..., K] and w [N, K], rounded once.",
   tensor("x"), tensor("w"), maybe(tensor("bias")))
OP(expert_linear, expert_linear, none, floats, takes_quantized,
   "`linear` with the weights that each token picks: w is [E, N, K], `experts` is [T, A], and x is "
   "[T, K] or [T, A, K]. The result is [T, A, N].",
   tensor("x"), tensor("w"), indices("experts"))
OP(vecdot, vector_dot, none, arithmetic, plain,
   "The dot products along an axis, which each operand counts on its own. The others broadcast.",
   tensor("a"), tensor("b"), named(integer("axis", "-1")))
OP(tensordot, tensor_dot, none, arithmetic, own_python_function,
   "Sums the products over pairs of axes, one of a and one of b.",
   tensor("a"), tensor("b"), dims("a_axes"), dims("b_axes"))
OP(einsum, einstein_sum, none, arithmetic, own_python_function,
   "Sums of products, in NumPy's notation. Python picks a cheap order for three operands or more; "
   "C goes from left to right.", text("subscripts"), tensors("operands"))

FAMILY(quantized, "Quantised weights",
       "Packed weights are uint8, in a layout of tinsmith's own, and go with their `format` and number "
       "of `rows`. A format is GGUF's name, such as 'q4_k', or one such as 'affine4_64_float16': "
       "its bits, its group size, and the dtype of its scales. Python has `QuantizedTensor`.")
OP(pack_blocks, pack_blocks, none, storage, own_python_function,
   "Packs GGUF's blocks: uint8 [..., rows, bytes of a row]. It waits for the device.",
   tensor("blocks"), text("format"))
OP(pack_affine, pack_affine, none, storage, own_python_function,
   "Packs what `mx.quantize` gives. It waits for the device.",
   tensor("codes"), tensor("scales"), tensor("biases"), integer("bits"), integer("group_size"))
OP(quantize, quantize, none, floats, own_python_function,
   "Rounds x [..., N, K] to q8_0, q4_0, or affine codes of 4 or 8 bits.", tensor("x"), text("format"))
OP(dequantize, dequantize, none, storage, own_python_function,
   "The weights, or some rows of a matrix, in float32 or the float dtype of `out`.",
   tensor("w"), text("format"), integer("rows"), maybe(indices("indices")))
OP(quantized_linear, quantized_linear, none, floats, own_python_function, "`linear` with packed weights.",
   tensor("x"), tensor("w"), text("format"), integer("rows"), maybe(tensor("bias")))
OP(quantized_expert_linear, quantized_expert_linear, none, floats, own_python_function,
   "`expert_linear` with packed weights.",
   tensor("x"), tensor("w"), text("format"), integer("rows"), indices("experts"))

FAMILY(convolve, "Convolutions",
       "They have the arguments and shapes of `torch.nn.functional`. `channels_last` moves the "
       "channel axis of the input, the weight and the result to the end.")
OP(conv1d, convolve, none, floats, own_python_function,
   "Input [N, C, L] with weight [O, C / groups, K]. `padding` may be a pair, before and after.",
   tensor("input"), tensor("weight"), maybe(tensor("bias")), dims("stride", "1"), dims("padding", "0"),
   dims("dilation", "1"), integer("groups", "1"), channels_last)
OP(conv2d, convolve, none, floats, own_python_function,
   "Input [N, C, H, W] with weight [O, C / groups, KH, KW]. `padding` may be four numbers: above, "
   "below, left and right.",
   tensor("input"), tensor("weight"), maybe(tensor("bias")), dims("stride", "1"), dims("padding", "0"),
   dims("dilation", "1"), integer("groups", "1"), channels_last)
OP(conv_transpose1d, convolve_transposed, none, floats, plain,
   "The transpose of `conv1d`, with weight [C, O / groups, K].",
   tensor("input"), tensor("weight"), maybe(tensor("bias")), dims("stride", "1"), dims("padding", "0"),
   dims("output_padding", "0"), integer("groups", "1"), dims("dilation", "1"), channels_last)
OP(conv_transpose2d, convolve_transposed, none, floats, plain,
   "The transpose of `conv2d`, with weight [C, O / groups, KH, KW].",
   tensor("input"), tensor("weight"), maybe(tensor("bias")), dims("stride", "1"), dims("padding", "0"),
   dims("output_padding", "0"), integer("groups", "1"), dims("dilation", "1"), channels_last)

FAMILY(window, "Pooling", "These follow `torch.nn.functional`, and take `channels_last`, as convolutions do.")
OP(max_pool1d, max_pool, none, floats, plain, "The largest in each window of [N, C, L], or NaN.",
   tensor("input"), dims("kernel_size"), maybe(dims("stride")), dims("padding", "0"),
   dims("dilation", "1"), flag("ceil_mode"), channels_last)
OP(max_pool2d, max_pool, none, floats, plain, "The largest in each window of [N, C, H, W], or NaN.",
   tensor("input"), dims("kernel_size"), maybe(dims("stride")), dims("padding", "0"),
   dims("dilation", "1"), flag("ceil_mode"), channels_last)
OP(avg_pool1d, average_pool, none, floats, plain, "The mean of each window of [N, C, L].",
   tensor("input"), dims("kernel_size"), maybe(dims("stride")), dims("padding", "0"), flag("ceil_mode"),
   flag("count_include_pad", "True"), maybe(dims("divisor_override")), channels_last)
OP(avg_pool2d, average_pool, none, floats, plain, "The mean of each window of [N, C, H, W].",
   tensor("input"), dims("kernel_size"), maybe(dims("stride")), dims("padding", "0"), flag("ceil_mode"),
   flag("count_include_pad", "True"), maybe(dims("divisor_override")), channels_last)

FAMILY(resize, "Resizing images", "`channels_last` is as for convolutions.")
OP(interpolate, interpolate, none, storage, own_python_function,
   "Resizes, to the nearest pixel or bilinearly. In C, a scale of 0 is the ratio of the sizes.",
   tensor("input"), dims("size"), choice("mode", "nearest", "bilinear"), flag("align_corners"),
   real("down_scale", "0.0"), real("across_scale", "0.0"), channels_last)

FAMILY(attention, "Attention", "")
OP(attention, attention, none, floats, own_c_function | own_python_function,
   "`softmax(scale * q @ k.mT + mask) @ v`, without ever holding all the scores.\n\n"
   "q is [B, H, Tq, D], k is [B, Hkv, Tk, D] and v is [B, Hkv, Tk, Dv], with H a multiple of Hkv, "
   "and D and Dv at most 1024. `scale` is `1 / sqrt(D)` by default.\n\n"
   "`mask` broadcasts to [B, H, Tq, Tk], and is boolean (True attends) or added; an integer one "
   "could mean either, and is refused. `kv_length`, of shape [] or [B], is the number of keys in "
   "use; the rest are never read. `q_length` is the same for a q that is padded on the right. "
   "`causal` aligns the last query in use with the last key in use, and needs `q_length` if a "
   "`kv_length` is from 1 to Tq - 1. A query that sees no key, or is padding, gives zeros. What a "
   "hidden key or its value holds does not matter, even NaN.\n\n"
   "[Attention](ops.md#attention) has `window`, `softcap`, `sinks`, `block_table`, `q_starts` and "
   "`return_lse`.",
   tensor("q"), tensor("k"), tensor("v"), named(maybe(tensor("mask"))), flag("causal"),
   maybe(real("scale")), maybe(indices("kv_length")), maybe(indices("q_length")), maybe(integer("window")),
   maybe(real("softcap")), maybe(tensor("sinks")), maybe(indices("block_table")), maybe(indices("q_starts")))
OP(attention_with_lse, attention_with_lse, none, floats, own_c_function | own_python_function,
   "The same, and the float32 log-sum-exp of each query's scores, [B, H, Tq].",
   tensor("q"), tensor("k"), tensor("v"), named(maybe(tensor("mask"))), flag("causal"),
   maybe(real("scale")), maybe(indices("kv_length")), maybe(indices("q_length")), maybe(integer("window")),
   maybe(real("softcap")), maybe(tensor("sinks")), maybe(indices("block_table")), maybe(indices("q_starts")))
RESULTS(attention_with_lse, "values", "lse")

FAMILY(sample, "Sampling", "In C, `state` is a generator's two uint64.")
OP(sample, sample, none, floats, own_python_function,
   "Draws an int64 index from each row of logits. [Sampling](ops.md#sampling) has the settings.",
   tensor("logits"), tensor("state"), value("temperature"), maybe(value("top_k")), maybe(value("top_p")), maybe(value("min_p")))

#undef FAMILY
#undef OP
#undef ELEMENTWISE
#undef COMPOSITIONS
#undef RESULTS
#undef STEP
// clang-format on
