#include <cmath>

#include "dispatch/compose.h"
#include "ops/attention_plan.h"

namespace tinsmith {
namespace {

// The decode kernel keeps a query and its sums in registers.
constexpr int64_t max_head_size = 1024;

void check_shapes(const Tensor& q, const Tensor& k, const Tensor& v) {
  const auto refuse = [&](const auto&... reason) {
    fail(ErrorKind::value, "attention: q has shape ", q.shape, ", k has ", k.shape, " and v has ",
         v.shape, ", but ", reason...);
  };
  if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4)
    refuse("each must be (batch, heads, tokens, features)");
  if (k.shape.first(3) != v.shape.first(3)) refuse("k and v must match on their first three axes");
  if (q.shape[3] != k.shape[3]) refuse("q and k must have as many features");
  if (k.shape[1] == 0 ? q.shape[1] != 0 : q.shape[1] % k.shape[1] != 0)
    refuse("q's heads must be a multiple of k's");
  if (q.shape[3] == 0 || std::max(q.shape[3], v.shape[3]) > max_head_size) {
    refuse("a head must have 1 to ", max_head_size, " features");
  }
}

DType mask_dtype(const Tensor& mask, DType dtype) {
  if (mask.dtype == DType::boolean) return DType::boolean;
  // A mask of ones and zeros that was meant to select would be added, silently.
  if (kind_of(mask.dtype) == Kind::integer) {
    fail(ErrorKind::type, "attention: mask is ", mask.dtype,
         ", but must be bool, to pick keys, or a float, to be added to the scores");
  }
  return companion_dtype(Op::attention, "mask", mask, dtype);
}

// The number of sequences.
int64_t check_sequences(const Attention& given) {
  const auto& [out, q, k, v, mask, kv_length, q_length, table, q_starts, sinks, lse] = given;
  const auto refuse = [](const auto&... reason) {
    fail(ErrorKind::value, "attention: ", reason...);
  };
  if (q_starts != nullptr) {
    if (q_starts->rank() != 1 || q_starts->size() < 2 || q.shape[0] != 1)
      refuse("q_starts has shape ", q_starts->shape, " and q has ", q.shape,
             ", but they must be (sequences + 1,) and (1, heads, all tokens, features)");
    if (mask != nullptr || q_length != nullptr)
      refuse("q_starts goes with neither mask nor q_length");
  }
  const int64_t sequences = q_starts != nullptr ? q_starts->size() - 1 : q.shape[0];
  if (table == nullptr) {
    if (k.shape[0] != sequences)
      refuse("q has ", sequences, " sequences and k has shape ", k.shape,
             ", but their batch sizes must match");
    return sequences;
  }
  if (kv_length == nullptr) refuse("block_table needs kv_length");
  if (table->rank() != 2 || table->shape[0] != sequences)
    refuse("block_table has shape ", table->shape, ", but needs a row of pages for each of ",
           sequences, " sequences");
  if (k.shape[0] == 0 || k.shape[0] > INT32_MAX || k.shape[2] == 0)
    refuse("k has shape ", k.shape, ", but must be 1 to 2^31 - 1 pages that are not empty");
  constexpr int64_t max_paged_keys = int64_t{1} << 28;
  if (std::max<int64_t>(table->shape[1], 1) > max_paged_keys / k.shape[2])
    refuse("block_table has shape ", table->shape, " and k has ", k.shape,
           ", but a sequence's pages may hold at most 2^28 keys");
  return sequences;
}

AttentionOptions checked_options(bool causal, std::optional<double> scale,
                                 std::optional<int64_t> window, std::optional<double> softcap) {
  if (window && (*window < 1 || !causal))
    fail(ErrorKind::value, "attention: window is ", *window,
         ", but must be 1 or more, and needs causal");
  if (softcap && (std::isnan(*softcap) || *softcap < 1e-30 || *softcap > 1e30))
    fail(ErrorKind::value, "attention: softcap is ", Scalar::of_real(*softcap),
         ", but must be from 1e-30 to 1e30");
  return {causal, scale, window.value_or(0), softcap.value_or(0)};
}

// The kernels check those that they use. One that int32 can't hold must stay out of range.
const Tensor* as_int32(Call& call, const Tensor* indices, int64_t argument) {
  if (indices == nullptr) return nullptr;
  if (kind_of(indices->dtype) != Kind::integer)
    fail(ErrorKind::type, "attention: ", index_argument(Op::attention, argument), " is ",
         indices->dtype, ", but must be of an integer dtype");
  Tensor values = call.input(*indices, indices->dtype);
  values.source = Source::tensor;
  if (values.dtype != DType::int32 && values.itemsize() >= 4) {
    const Term lowest = traits(values.dtype).is_signed ? -1 : 0;
    values = mapped(Op::minimum, mapped(Op::maximum, values, lowest), INT32_MAX);
  }
  return &call.hold(packed(cast(values, DType::int32)));
}

// The results in `given` are not used.
Results attend(const Attention& given, const AttentionOptions& options, Call::Tensors outs) {
  constexpr Op op = Op::attention;
  auto [unused, q, k, v, mask, kv_length, q_length, table, q_starts, sinks, lse] = given;
  Call call(op, outs, std::array{&q, &k, &v, mask, kv_length, q_length, table, q_starts, sinks});
  const DType dtype = CommonDType(op).add("q", q).add("k", k).add("v", v).result();
  const DType masking = mask != nullptr ? mask_dtype(*mask, dtype) : dtype;
  check_shapes(q, k, v);
  const int64_t sequences = check_sequences(given);
  const int64_t keys = checked_bytes({k.shape[2], table != nullptr ? table->shape[1] : 1}, 1);
  if (mask != nullptr)
    broadcast_to(*mask, {q.shape[0], q.shape[1], q.shape[2], keys}, "attention", "mask");
  if (kv_length != nullptr) broadcast_to(*kv_length, {sequences}, "attention", "kv_length");
  if (q_length != nullptr) broadcast_to(*q_length, {sequences}, "attention", "q_length");
  if (sinks != nullptr) companion_dtype(op, "sinks", *sinks, dtype);
  if (sinks != nullptr && sinks->shape != Dims{q.shape[1]})
    fail(ErrorKind::value, op, ": sinks has shape ", sinks->shape, ", but must have ",
         Dims{q.shape[1]});
  const bool has_lse = outs.size() > 1;
  if (has_lse && v.shape[3] == 0)
    fail(ErrorKind::value, op, ": return_lse needs values with features");

  const Tensor& target = call.output({q.shape[0], q.shape[1], q.shape[2], v.shape[3]}, dtype);
  const Tensor* totals = has_lse ? &call.output(q.shape.first(3), DType::float32) : nullptr;
  if (kv_length != nullptr) {
    const bool aligns = options.causal && q_length == nullptr && q_starts == nullptr;
    kv_length = &call.indices(*kv_length, 0, keys, {.aligned_queries = aligns ? q.shape[2] : 0});
  }
  if (q_length != nullptr) q_length = &call.indices(*q_length, 0, q.shape[2], {.argument = 1});
  table = as_int32(call, table, 2);
  q_starts = as_int32(call, q_starts, 3);
  if (call.has_work()) {
    if (mask != nullptr) mask = &call.input(*mask, masking);
    if (sinks != nullptr) sinks = &call.hold(packed(call.input(*sinks, DType::float32)));
    lse = !has_lse || totals->is_contiguous()
              ? totals
              : &call.hold(empty(totals->shape, DType::float32, call.device()));
    run_attention({target, call.input(q, dtype), call.input(k, dtype), call.input(v, dtype), mask,
                   kv_length, q_length, table, q_starts, sinks, lse},
                  options);
    if (lse != totals) copy_into(*lse, *totals);
  }
  Results results;
  for (size_t i = 0; i < outs.size(); ++i) results[i] = call.finish(i);
  return results;
}

}  // namespace

Tensor attention(Op, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor* mask,
                 bool causal, std::optional<double> scale, const Tensor* kv_length,
                 const Tensor* q_length, std::optional<int64_t> window,
                 std::optional<double> softcap, const Tensor* sinks, const Tensor* block_table,
                 const Tensor* q_starts, const Tensor* out) {
  return std::move(
      attend({q, q, k, v, mask, kv_length, q_length, block_table, q_starts, sinks, nullptr},
             checked_options(causal, scale, window, softcap), {&out, 1})[0]);
}

Results attention_with_lse(Op, const Tensor& q, const Tensor& k, const Tensor& v,
                           const Tensor* mask, bool causal, std::optional<double> scale,
                           const Tensor* kv_length, const Tensor* q_length,
                           std::optional<int64_t> window, std::optional<double> softcap,
                           const Tensor* sinks, const Tensor* block_table, const Tensor* q_starts,
                           const Outs& outs) {
  return attend({q, q, k, v, mask, kv_length, q_length, block_table, q_starts, sinks, nullptr},
                checked_options(causal, scale, window, softcap), std::span(outs).first(2));
}

}  // namespace tinsmith
