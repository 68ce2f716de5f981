#include "core/errors.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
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
  if (q.shape[0] != k.shape[0]) refuse("their batch sizes must match");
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

}  // namespace

Tensor attention(Op op, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor* mask,
                 bool causal, std::optional<double> scale, const Tensor* kv_length,
                 const Tensor* q_length, const Tensor* out) {
  Call call(op, out, {&q, &k, &v, mask, kv_length, q_length});
  const DType dtype = CommonDType(op).add("q", q).add("k", k).add("v", v).result();
  const DType masking = mask != nullptr ? mask_dtype(*mask, dtype) : dtype;
  check_shapes(q, k, v);
  if (mask != nullptr)
    broadcast_to(*mask, {q.shape[0], q.shape[1], q.shape[2], k.shape[2]}, "attention", "mask");
  if (kv_length != nullptr) broadcast_to(*kv_length, {q.shape[0]}, "attention", "kv_length");
  if (q_length != nullptr) broadcast_to(*q_length, {q.shape[0]}, "attention", "q_length");
  const Tensor& target = call.output({q.shape[0], q.shape[1], q.shape[2], v.shape[3]}, dtype);
  if (kv_length != nullptr) {
    const int64_t queries = causal && q_length == nullptr ? q.shape[2] : 0;
    kv_length = &call.indices(*kv_length, 0, k.shape[2], {.aligned_queries = queries});
  }
  if (q_length != nullptr) q_length = &call.indices(*q_length, 0, q.shape[2], {.argument = 1});
  if (call.has_work()) {
    if (mask != nullptr) mask = &call.input(*mask, masking);
    run_attention({target, call.input(q, dtype), call.input(k, dtype), call.input(v, dtype), mask,
                   kv_length, q_length, causal, scale});
  }
  return call.finish();
}

}  // namespace tinsmith
