// Part of ops.cpp. `make generate` writes this from csrc/op_table.h.
// clang-format off
ts_status ts_copy(ts_stream* stream, const ts_tensor* src, ts_tensor** out) { return run(Op::copy, stream, {src}, out); }
ts_status ts_concat(ts_stream* stream, ts_tensor* const* tensors, size_t count, int64_t axis, ts_tensor** out) { return run(Op::concat, stream, {{tensors, count}, axis}, out); }
ts_status ts_take(ts_stream* stream, const ts_tensor* x, const ts_tensor* indices, int64_t axis, ts_tensor** out) { return run(Op::take, stream, {x, indices, axis}, out); }
ts_status ts_put(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices, const ts_tensor* src, int64_t axis) { return run(Op::put, stream, {dst, indices, src, axis}); }
ts_status ts_take_along_axis(ts_stream* stream, const ts_tensor* x, const ts_tensor* indices, int64_t axis, ts_tensor** out) { return run(Op::take_along_axis, stream, {x, indices, axis}, out); }
ts_status ts_put_along_axis(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices, const ts_tensor* src, int64_t axis) { return run(Op::put_along_axis, stream, {dst, indices, src, axis}); }
ts_status ts_scatter_add(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices, const ts_tensor* src, int64_t axis) { return run(Op::scatter_add, stream, {dst, indices, src, axis}); }
ts_status ts_bincount(ts_stream* stream, const ts_tensor* x, const ts_tensor* weights, int64_t minlength, ts_tensor** out) { return run(Op::bincount, stream, {x, weights, minlength}, out); }
ts_status ts_stack(ts_stream* stream, ts_tensor* const* tensors, size_t count, int64_t axis, ts_tensor** out) { return run(Op::stack, stream, {{tensors, count}, axis}, out); }
ts_status ts_tile(ts_stream* stream, const ts_tensor* x, const int64_t* repetitions, size_t count, ts_tensor** out) { return run(Op::tile, stream, {x, {repetitions, count}}, out); }
ts_status ts_repeat(ts_stream* stream, const ts_tensor* x, const ts_tensor* repeats, int64_t axis, ts_tensor** out) { return run(Op::repeat, stream, {x, repeats, axis}, out); }
ts_status ts_roll(ts_stream* stream, const ts_tensor* x, const int64_t* shift, size_t shift_count, const int64_t* axes, size_t axis_count, ts_tensor** out) { return run(Op::roll, stream, {x, {shift, shift_count}, {axes, axis_count}}, out); }
ts_status ts_tril(ts_stream* stream, const ts_tensor* x, int64_t k, ts_tensor** out) { return run(Op::tril, stream, {x, k}, out); }
ts_status ts_triu(ts_stream* stream, const ts_tensor* x, int64_t k, ts_tensor** out) { return run(Op::triu, stream, {x, k}, out); }
ts_status ts_pad(ts_stream* stream, const ts_tensor* x, const int64_t* before, size_t before_count, const int64_t* after, size_t after_count, const char* mode, double constant_values, ts_tensor** out) { return run(Op::pad, stream, {x, {before, before_count}, {after, after_count}, mode, constant_values}, out); }
ts_status ts_negative(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::negative, stream, {x}, out); }
ts_status ts_abs(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::abs, stream, {x}, out); }
ts_status ts_positive(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::positive, stream, {x}, out); }
ts_status ts_sign(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::sign, stream, {x}, out); }
ts_status ts_square(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::square, stream, {x}, out); }
ts_status ts_reciprocal(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::reciprocal, stream, {x}, out); }
ts_status ts_floor(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::floor, stream, {x}, out); }
ts_status ts_ceil(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::ceil, stream, {x}, out); }
ts_status ts_trunc(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::trunc, stream, {x}, out); }
ts_status ts_round(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::round, stream, {x}, out); }
ts_status ts_isnan(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::isnan, stream, {x}, out); }
ts_status ts_isinf(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::isinf, stream, {x}, out); }
ts_status ts_isfinite(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::isfinite, stream, {x}, out); }
ts_status ts_signbit(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::signbit, stream, {x}, out); }
ts_status ts_relu(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::relu, stream, {x}, out); }
ts_status ts_exp(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::exp, stream, {x}, out); }
ts_status ts_log(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::log, stream, {x}, out); }
ts_status ts_expm1(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::expm1, stream, {x}, out); }
ts_status ts_log1p(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::log1p, stream, {x}, out); }
ts_status ts_log2(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::log2, stream, {x}, out); }
ts_status ts_log10(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::log10, stream, {x}, out); }
ts_status ts_sqrt(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::sqrt, stream, {x}, out); }
ts_status ts_rsqrt(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::rsqrt, stream, {x}, out); }
ts_status ts_sin(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::sin, stream, {x}, out); }
ts_status ts_cos(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::cos, stream, {x}, out); }
ts_status ts_tan(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::tan, stream, {x}, out); }
ts_status ts_asin(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::asin, stream, {x}, out); }
ts_status ts_acos(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::acos, stream, {x}, out); }
ts_status ts_atan(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::atan, stream, {x}, out); }
ts_status ts_sinh(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::sinh, stream, {x}, out); }
ts_status ts_cosh(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::cosh, stream, {x}, out); }
ts_status ts_asinh(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::asinh, stream, {x}, out); }
ts_status ts_acosh(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::acosh, stream, {x}, out); }
ts_status ts_atanh(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::atanh, stream, {x}, out); }
ts_status ts_tanh(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::tanh, stream, {x}, out); }
ts_status ts_erf(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::erf, stream, {x}, out); }
ts_status ts_sigmoid(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::sigmoid, stream, {x}, out); }
ts_status ts_silu(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::silu, stream, {x}, out); }
ts_status ts_gelu_tanh(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::gelu_tanh, stream, {x}, out); }
ts_status ts_swiglu(ts_stream* stream, const ts_tensor* gate, const ts_tensor* up, ts_tensor** out) { return run(Op::swiglu, stream, {gate, up}, out); }
ts_status ts_add(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::add, stream, {x, y}, out); }
ts_status ts_subtract(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::subtract, stream, {x, y}, out); }
ts_status ts_multiply(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::multiply, stream, {x, y}, out); }
ts_status ts_divide(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::divide, stream, {x, y}, out); }
ts_status ts_floor_divide(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::floor_divide, stream, {x, y}, out); }
ts_status ts_remainder(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::remainder, stream, {x, y}, out); }
ts_status ts_pow(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::pow, stream, {x, y}, out); }
ts_status ts_atan2(ts_stream* stream, const ts_tensor* y, const ts_tensor* x, ts_tensor** out) { return run(Op::atan2, stream, {y, x}, out); }
ts_status ts_hypot(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::hypot, stream, {x, y}, out); }
ts_status ts_logaddexp(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::logaddexp, stream, {x, y}, out); }
ts_status ts_copysign(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::copysign, stream, {x, y}, out); }
ts_status ts_nextafter(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::nextafter, stream, {x, y}, out); }
ts_status ts_bitwise_and(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::bitwise_and, stream, {x, y}, out); }
ts_status ts_bitwise_or(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::bitwise_or, stream, {x, y}, out); }
ts_status ts_bitwise_xor(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::bitwise_xor, stream, {x, y}, out); }
ts_status ts_bitwise_invert(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::bitwise_invert, stream, {x}, out); }
ts_status ts_bitwise_left_shift(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::bitwise_left_shift, stream, {x, y}, out); }
ts_status ts_bitwise_right_shift(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::bitwise_right_shift, stream, {x, y}, out); }
ts_status ts_maximum(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::maximum, stream, {x, y}, out); }
ts_status ts_minimum(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::minimum, stream, {x, y}, out); }
ts_status ts_clip(ts_stream* stream, const ts_tensor* x, const ts_tensor* min, const ts_tensor* max, ts_tensor** out) { return run(Op::clip, stream, {x, min, max}, out); }
ts_status ts_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::equal, stream, {x, y}, out); }
ts_status ts_not_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::not_equal, stream, {x, y}, out); }
ts_status ts_less(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::less, stream, {x, y}, out); }
ts_status ts_less_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::less_equal, stream, {x, y}, out); }
ts_status ts_greater(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::greater, stream, {x, y}, out); }
ts_status ts_greater_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::greater_equal, stream, {x, y}, out); }
ts_status ts_logical_not(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::logical_not, stream, {x}, out); }
ts_status ts_logical_and(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::logical_and, stream, {x, y}, out); }
ts_status ts_logical_or(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::logical_or, stream, {x, y}, out); }
ts_status ts_logical_xor(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::logical_xor, stream, {x, y}, out); }
ts_status ts_where(ts_stream* stream, const ts_tensor* cond, const ts_tensor* x, const ts_tensor* y, ts_tensor** out) { return run(Op::where, stream, {cond, x, y}, out); }
ts_status ts_sum(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::sum, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_prod(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::prod, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_mean(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::mean, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_min(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::min, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_max(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::max, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_argmin(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::argmin, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_argmax(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::argmax, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_var(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, double correction, bool keepdims, ts_tensor** out) { return run(Op::var, stream, {x, {axes, count}, correction, keepdims}, out); }
ts_status ts_std(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, double correction, bool keepdims, ts_tensor** out) { return run(Op::std, stream, {x, {axes, count}, correction, keepdims}, out); }
ts_status ts_logsumexp(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::logsumexp, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_all(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::all, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_any(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::any, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_count_nonzero(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count, bool keepdims, ts_tensor** out) { return run(Op::count_nonzero, stream, {x, {axes, count}, keepdims}, out); }
ts_status ts_cumulative_sum(ts_stream* stream, const ts_tensor* x, int64_t axis, bool include_initial, ts_tensor** out) { return run(Op::cumulative_sum, stream, {x, axis, include_initial}, out); }
ts_status ts_cumulative_prod(ts_stream* stream, const ts_tensor* x, int64_t axis, bool include_initial, ts_tensor** out) { return run(Op::cumulative_prod, stream, {x, axis, include_initial}, out); }
ts_status ts_cumsum(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out) { return run(Op::cumsum, stream, {x, axis}, out); }
ts_status ts_cumprod(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out) { return run(Op::cumprod, stream, {x, axis}, out); }
ts_status ts_diff(ts_stream* stream, const ts_tensor* x, int64_t n, int64_t axis, const ts_tensor* prepend, const ts_tensor* append, ts_tensor** out) { return run(Op::diff, stream, {x, n, axis, prepend, append}, out); }
ts_status ts_sort(ts_stream* stream, const ts_tensor* x, int64_t axis, bool descending, bool stable, ts_tensor** out) { return run(Op::sort, stream, {x, axis, descending, stable}, out); }
ts_status ts_argsort(ts_stream* stream, const ts_tensor* x, int64_t axis, bool descending, bool stable, ts_tensor** out) { return run(Op::argsort, stream, {x, axis, descending, stable}, out); }
ts_status ts_topk(ts_stream* stream, const ts_tensor* x, int64_t k, int64_t axis, bool largest, ts_tensor** out) { return run(Op::topk, stream, {x, k, axis, largest}, out); }
ts_status ts_searchsorted(ts_stream* stream, const ts_tensor* x, const ts_tensor* values, bool is_right, const ts_tensor* sorter, ts_tensor** out) { return run(Op::searchsorted, stream, {x, values, is_right, sorter}, out); }
ts_status ts_isin(ts_stream* stream, const ts_tensor* x, const ts_tensor* values, bool invert, ts_tensor** out) { return run(Op::isin, stream, {x, values, invert}, out); }
ts_status ts_nonzero(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::nonzero, stream, {x}, out); }
ts_status ts_unique_values(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::unique_values, stream, {x}, out); }
ts_status ts_unique_counts(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::unique_counts, stream, {x}, out); }
ts_status ts_unique_inverse(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::unique_inverse, stream, {x}, out); }
ts_status ts_unique_all(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::unique_all, stream, {x}, out); }
ts_status ts_fill_range(ts_stream* stream, const ts_tensor* dst, int64_t start, int64_t step) { return run(Op::fill_range, stream, {dst, start, step}); }
ts_status ts_fill_uniform(ts_stream* stream, const ts_tensor* dst, const ts_tensor* state, double low, double high) { return run(Op::fill_uniform, stream, {dst, state, low, high}); }
ts_status ts_fill_normal(ts_stream* stream, const ts_tensor* dst, const ts_tensor* state, double mean, double deviation) { return run(Op::fill_normal, stream, {dst, state, mean, deviation}); }
ts_status ts_fill_integers(ts_stream* stream, const ts_tensor* dst, const ts_tensor* state, double lowest, double highest) { return run(Op::fill_integers, stream, {dst, state, lowest, highest}); }
ts_status ts_softmax(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out) { return run(Op::softmax, stream, {x, axis}, out); }
ts_status ts_log_softmax(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out) { return run(Op::log_softmax, stream, {x, axis}, out); }
ts_status ts_rms_norm(ts_stream* stream, const ts_tensor* x, const ts_tensor* weight, double eps, ts_tensor** out) { return run(Op::rms_norm, stream, {x, weight, eps}, out); }
ts_status ts_layer_norm(ts_stream* stream, const ts_tensor* x, const ts_tensor* weight, const ts_tensor* bias, double eps, ts_tensor** out) { return run(Op::layer_norm, stream, {x, weight, bias, eps}, out); }
ts_status ts_group_norm(ts_stream* stream, const ts_tensor* input, int64_t num_groups, const ts_tensor* weight, const ts_tensor* bias, double eps, bool channels_last, ts_tensor** out) { return run(Op::group_norm, stream, {input, num_groups, weight, bias, eps, channels_last}, out); }
ts_status ts_matmul(ts_stream* stream, const ts_tensor* a, const ts_tensor* b, ts_tensor** out) { return run(Op::matmul, stream, {a, b}, out); }
ts_status ts_addmm(ts_stream* stream, const ts_tensor* c, const ts_tensor* a, const ts_tensor* b, double alpha, double beta, ts_tensor** out) { return run(Op::addmm, stream, {c, a, b, alpha, beta}, out); }
ts_status ts_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w, const ts_tensor* bias, ts_tensor** out) { return run(Op::linear, stream, {x, w, bias}, out); }
ts_status ts_expert_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w, const ts_tensor* experts, ts_tensor** out) { return run(Op::expert_linear, stream, {x, w, experts}, out); }
ts_status ts_vecdot(ts_stream* stream, const ts_tensor* a, const ts_tensor* b, int64_t axis, ts_tensor** out) { return run(Op::vecdot, stream, {a, b, axis}, out); }
ts_status ts_tensordot(ts_stream* stream, const ts_tensor* a, const ts_tensor* b, const int64_t* a_axes, size_t a_axes_count, const int64_t* b_axes, size_t b_axes_count, ts_tensor** out) { return run(Op::tensordot, stream, {a, b, {a_axes, a_axes_count}, {b_axes, b_axes_count}}, out); }
ts_status ts_einsum(ts_stream* stream, const char* subscripts, ts_tensor* const* operands, size_t count, ts_tensor** out) { return run(Op::einsum, stream, {subscripts, {operands, count}}, out); }
ts_status ts_pack_blocks(ts_stream* stream, const ts_tensor* blocks, const char* format, ts_tensor** out) { return run(Op::pack_blocks, stream, {blocks, format}, out); }
ts_status ts_pack_affine(ts_stream* stream, const ts_tensor* codes, const ts_tensor* scales, const ts_tensor* biases, int64_t bits, int64_t group_size, ts_tensor** out) { return run(Op::pack_affine, stream, {codes, scales, biases, bits, group_size}, out); }
ts_status ts_quantize(ts_stream* stream, const ts_tensor* x, const char* format, ts_tensor** out) { return run(Op::quantize, stream, {x, format}, out); }
ts_status ts_dequantize(ts_stream* stream, const ts_tensor* w, const char* format, int64_t rows, const ts_tensor* indices, ts_tensor** out) { return run(Op::dequantize, stream, {w, format, rows, indices}, out); }
ts_status ts_quantized_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w, const char* format, int64_t rows, const ts_tensor* bias, ts_tensor** out) { return run(Op::quantized_linear, stream, {x, w, format, rows, bias}, out); }
ts_status ts_quantized_expert_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w, const char* format, int64_t rows, const ts_tensor* experts, ts_tensor** out) { return run(Op::quantized_expert_linear, stream, {x, w, format, rows, experts}, out); }
ts_status ts_conv1d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight, const ts_tensor* bias, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, const int64_t* dilation, size_t dilation_count, int64_t groups, bool channels_last, ts_tensor** out) { return run(Op::conv1d, stream, {input, weight, bias, {stride, stride_count}, {padding, padding_count}, {dilation, dilation_count}, groups, channels_last}, out); }
ts_status ts_conv2d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight, const ts_tensor* bias, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, const int64_t* dilation, size_t dilation_count, int64_t groups, bool channels_last, ts_tensor** out) { return run(Op::conv2d, stream, {input, weight, bias, {stride, stride_count}, {padding, padding_count}, {dilation, dilation_count}, groups, channels_last}, out); }
ts_status ts_conv_transpose1d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight, const ts_tensor* bias, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, const int64_t* output_padding, size_t output_padding_count, int64_t groups, const int64_t* dilation, size_t dilation_count, bool channels_last, ts_tensor** out) { return run(Op::conv_transpose1d, stream, {input, weight, bias, {stride, stride_count}, {padding, padding_count}, {output_padding, output_padding_count}, groups, {dilation, dilation_count}, channels_last}, out); }
ts_status ts_conv_transpose2d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight, const ts_tensor* bias, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, const int64_t* output_padding, size_t output_padding_count, int64_t groups, const int64_t* dilation, size_t dilation_count, bool channels_last, ts_tensor** out) { return run(Op::conv_transpose2d, stream, {input, weight, bias, {stride, stride_count}, {padding, padding_count}, {output_padding, output_padding_count}, groups, {dilation, dilation_count}, channels_last}, out); }
ts_status ts_max_pool1d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size, size_t kernel_size_count, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, const int64_t* dilation, size_t dilation_count, bool ceil_mode, bool channels_last, ts_tensor** out) { return run(Op::max_pool1d, stream, {input, {kernel_size, kernel_size_count}, {stride, stride_count}, {padding, padding_count}, {dilation, dilation_count}, ceil_mode, channels_last}, out); }
ts_status ts_max_pool2d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size, size_t kernel_size_count, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, const int64_t* dilation, size_t dilation_count, bool ceil_mode, bool channels_last, ts_tensor** out) { return run(Op::max_pool2d, stream, {input, {kernel_size, kernel_size_count}, {stride, stride_count}, {padding, padding_count}, {dilation, dilation_count}, ceil_mode, channels_last}, out); }
ts_status ts_avg_pool1d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size, size_t kernel_size_count, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, bool ceil_mode, bool count_include_pad, const int64_t* divisor_override, size_t divisor_override_count, bool channels_last, ts_tensor** out) { return run(Op::avg_pool1d, stream, {input, {kernel_size, kernel_size_count}, {stride, stride_count}, {padding, padding_count}, ceil_mode, count_include_pad, {divisor_override, divisor_override_count}, channels_last}, out); }
ts_status ts_avg_pool2d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size, size_t kernel_size_count, const int64_t* stride, size_t stride_count, const int64_t* padding, size_t padding_count, bool ceil_mode, bool count_include_pad, const int64_t* divisor_override, size_t divisor_override_count, bool channels_last, ts_tensor** out) { return run(Op::avg_pool2d, stream, {input, {kernel_size, kernel_size_count}, {stride, stride_count}, {padding, padding_count}, ceil_mode, count_include_pad, {divisor_override, divisor_override_count}, channels_last}, out); }
ts_status ts_interpolate(ts_stream* stream, const ts_tensor* input, const int64_t* size, size_t count, bool is_bilinear, bool align_corners, double down_scale, double across_scale, bool channels_last, ts_tensor** out) { return run(Op::interpolate, stream, {input, {size, count}, is_bilinear, align_corners, down_scale, across_scale, channels_last}, out); }
ts_status ts_sample(ts_stream* stream, const ts_tensor* logits, const ts_tensor* state, const ts_tensor* temperature, const ts_tensor* top_k, const ts_tensor* top_p, const ts_tensor* min_p, ts_tensor** out) { return run(Op::sample, stream, {logits, state, temperature, top_k, top_p, min_p}, out); }
