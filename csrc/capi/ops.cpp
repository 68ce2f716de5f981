// The ops' C functions. Those that follow from their rows are in the file included below.
#include "capi/handles.h"

using namespace tinsmith;
using namespace tinsmith::capi;

namespace {

// Calls op(on, out or null), and hands a new result to the caller.
template <typename Function>
ts_status with_out(ts_stream* stream, ts_tensor** out, const Function& op) {
  return on_stream(stream, [&](OnStream& on) {
    const bool is_new = required(out, "out") == nullptr;
    Tensor result = op(on, is_new ? nullptr : &on.tensor(*out, "*out"));
    if (is_new) *out = new_handle(std::move(result));
  });
}

// One parameter, as C gives it.
struct Given {
  Given(const ts_tensor* tensor) : tensor(tensor) {}
  Given(ts_tensor* const* tensors, size_t count) : tensors(tensors), count(count) {}
  Given(const int64_t* sizes, size_t count) : sizes(sizes), count(count) {}
  Given(int64_t integer) : count(1), scalar(Scalar::of_integer(integer)) {}
  Given(double real) : count(1), scalar(Scalar::of_real(real)) {}
  Given(const char* words) : words(words) {}
  Given(bool flag) : scalar(Scalar::of_bool(flag)) {}

  const ts_tensor* tensor = nullptr;
  ts_tensor* const* tensors = nullptr;
  const int64_t* sizes = nullptr;
  const char* words = nullptr;
  size_t count = 0;
  Scalar scalar;
};

template <typename Out>
auto run_given(Op op, OnStream& on, std::initializer_list<Given> list, const Out& out) {
  Arguments arguments;
  std::vector<const Tensor*> listed;
  std::forward_list<Dims> all_dims;
  for (size_t i = 0; i < list.size(); ++i) {
    const OpParameter& parameter = traits(op).parameters[i];
    const Given& given = list.begin()[i];
    auto& [value, is_none, dims, tensors, words] = arguments[i];
    is_none = parameter.may_be_none && given.tensor == nullptr && given.sizes == nullptr &&
              given.count == 0;
    if (is_none) continue;
    switch (parameter.kind) {
      case ParameterKind::value: value = on.value(given.tensor, parameter.name); break;
      case ParameterKind::tensor:
      case ParameterKind::indices: value.tensor = &on.operand(given.tensor, parameter.name); break;
      case ParameterKind::target: value.tensor = &on.tensor(given.tensor, parameter.name); break;
      case ParameterKind::tensors:
        tensors = listed = on.tensors(given.tensors, given.count, parameter.name);
        break;
      case ParameterKind::dims:
        dims = &all_dims.emplace_front(dims_of(given.sizes, given.count, parameter.name));
        break;
      case ParameterKind::text: words = &required(given.words, parameter.name); break;
      default: value.scalar = given.scalar;
    }
  }
  return run_op(op, arguments, out);
}

ts_status run(Op op, ts_stream* stream, std::initializer_list<Given> list) {
  return on_stream(stream, [&](OnStream& on) { run_given<const Tensor*>(op, on, list, nullptr); });
}

ts_status run(Op op, ts_stream* stream, std::initializer_list<Given> list, ts_tensor** out) {
  if (result_count(op) == 1) {
    return with_out(stream, out, [&](OnStream& on, const Tensor* target) {
      return run_given(op, on, list, target);
    });
  }
  return on_stream(stream, [&](OnStream& on) {
    const std::span handles(&required(out, "out"), result_count(op));
    Outs outs{};
    for (size_t i = 0; i < handles.size(); ++i)
      outs[i] = handles[i] != nullptr ? &on.tensor(handles[i], "out") : nullptr;
    Results results = run_given(op, on, list, outs);
    for (size_t i = 0; i < handles.size(); ++i) {
      if (handles[i] == nullptr) handles[i] = new_handle(std::move(results[i]));
    }
  });
}

}  // namespace

#include "capi/op_functions.h"

ts_status ts_gelu(ts_stream* stream, const ts_tensor* x, ts_tensor** out) {
  return run(Op::gelu, stream, {x, false}, out);
}

ts_status ts_copy_nd(ts_stream* stream, const ts_tensor* src, const ts_tensor* dst,
                     const int64_t* shape, const int64_t* src_strides, const int64_t* dst_strides,
                     size_t rank, int64_t src_offset, int64_t dst_offset) {
  return run(
      Op::copy_nd, stream,
      {src, dst, {shape, rank}, {src_strides, rank}, {dst_strides, rank}, src_offset, dst_offset});
}

ts_status ts_rope(ts_stream* stream, const ts_tensor* x, const ts_tensor* cos, const ts_tensor* sin,
                  const ts_rope_options* options, ts_tensor** out) {
  return with_out(stream, out, [&](OnStream& on, const Tensor* target) {
    const ts_rope_options known = read_options(options);
    return run_given(Op::rope, on,
                     {x, cos, sin, known.interleaved, known.tokens_before_heads, known.positions},
                     target);
  });
}

namespace {

ts_status attend(Op op, ts_stream* stream, const ts_tensor* q, const ts_tensor* k,
                 const ts_tensor* v, const ts_attention_options* options, ts_tensor** out) {
  ts_attention_options known{};
  if (const ts_status status = on_stream(stream, [&](OnStream&) { known = read_options(options); });
      status != TS_OK)
    return status;
  const Given none = static_cast<const ts_tensor*>(nullptr);
  return run(
      op, stream,
      {q, k, v, known.mask, known.causal, known.has_scale ? known.scale : none, known.kv_length,
       known.q_length, known.window != 0 ? known.window : none,
       known.softcap != 0 ? known.softcap : none, known.sinks, known.block_table, known.q_starts},
      out);
}

}  // namespace

ts_status ts_attention(ts_stream* stream, const ts_tensor* q, const ts_tensor* k,
                       const ts_tensor* v, const ts_attention_options* options, ts_tensor** out) {
  return attend(Op::attention, stream, q, k, v, options, out);
}

ts_status ts_attention_with_lse(ts_stream* stream, const ts_tensor* q, const ts_tensor* k,
                                const ts_tensor* v, const ts_attention_options* options,
                                ts_tensor** out) {
  return attend(Op::attention_with_lse, stream, q, k, v, options, out);
}

ts_status ts_full(ts_stream* stream, ts_dtype dtype, const int64_t* shape, size_t rank,
                  double value, ts_tensor** result) {
  return produce_on(stream, result, [&](OnStream& on) {
    return new_handle(full(dims_of(shape, rank, "shape"), Scalar::of_real(value), dtype_of(dtype),
                           on.stream().device()));
  });
}
