// Part of ops.cpp. `make generate` writes this from csrc/op_table.h.
// clang-format off
ts_status ts_copy(ts_stream* stream, const ts_tensor* src, ts_tensor** out) { return run(Op::copy, stream, {src}, out); }
ts_status ts_concat(ts_stream* stream, ts_tensor* const* tensors, size_t count, int64_t axis, ts_tensor** out) { return run(Op::concat, stream, {{tensors, count}, axis}, out); }
ts_status ts_take(ts_stream* stream, const ts_tensor* x, const ts_tensor* indices, int64_t axis, ts_tensor** out) { return run(Op::take, stream, {x, indices, axis}, out); }
ts_status ts_put(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices, const ts_tensor* src, int64_t axis) { return run(Op::put, stream, {dst, indices, src, axis}); }
ts_status ts_take_along_axis(ts_stream* stream, const ts_tensor* x, const ts_tensor* indices, int64_t axis, ts_tensor** out) { return run(Op::take_along_axis, stream, {x, indices, axis}, out); }
ts_status ts_put_along_axis(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices, const ts_tensor* src, int64_t axis) { return run(Op::put_along_axis, stream, {dst, indices, src, axis}); }
ts_status ts_negative(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::negative, stream, {x}, out); }
ts_status ts_abs(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::abs, stream, {x}, out); }
ts_status ts_relu(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::relu, stream, {x}, out); }
ts_status ts_exp(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::exp, stream, {x}, out); }
ts_status ts_log(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::log, stream, {x}, out); }
ts_status ts_sqrt(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::sqrt, stream, {x}, out); }
ts_status ts_rsqrt(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::rsqrt, stream, {x}, out); }
ts_status ts_sin(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::sin, stream, {x}, out); }
ts_status ts_cos(ts_stream* stream, const ts_tensor* x, ts_tensor** out) { return run(Op::cos, stream, {x}, out); }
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
ts_status ts_softmax(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out) { return run(Op::softmax, stream, {x, axis}, out); }
ts_status ts_log_softmax(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out) { return run(Op::log_softmax, stream, {x, axis}, out); }
ts_status ts_rms_norm(ts_stream* stream, const ts_tensor* x, const ts_tensor* weight, double eps, ts_tensor** out) { return run(Op::rms_norm, stream, {x, weight, eps}, out); }
ts_status ts_layer_norm(ts_stream* stream, const ts_tensor* x, const ts_tensor* weight, const ts_tensor* bias, double eps, ts_tensor** out) { return run(Op::layer_norm, stream, {x, weight, bias, eps}, out); }
ts_status ts_matmul(ts_stream* stream, const ts_tensor* a, const ts_tensor* b, ts_tensor** out) { return run(Op::matmul, stream, {a, b}, out); }
ts_status ts_addmm(ts_stream* stream, const ts_tensor* c, const ts_tensor* a, const ts_tensor* b, double alpha, double beta, ts_tensor** out) { return run(Op::addmm, stream, {c, a, b, alpha, beta}, out); }
ts_status ts_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w, const ts_tensor* bias, ts_tensor** out) { return run(Op::linear, stream, {x, w, bias}, out); }
