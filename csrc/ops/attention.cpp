#include "args/attention.h"

#include <cmath>

#include "core/errors.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

// The decode kernel keeps a query and its sums in registers.
constexpr int64_t max_head_size = 1024;
constexpr int64_t attention_threads = 128;
// With fewer queries, SIMD-group matrices would be mostly empty.
constexpr int64_t min_prefill_queries = 8;
constexpr int64_t max_prefill_head_size = 256;
constexpr int64_t groups_per_core = 4;
constexpr int64_t min_keys_per_part = 128;
constexpr int64_t keys_per_small_part = 512;
constexpr int64_t max_grouped_head_size = 128;
constexpr int64_t max_parts = 64;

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

HeadStrides head_strides(const Tensor& tensor) {
  return {tensor.origin(), broadcast_stride(tensor, 0, 4), broadcast_stride(tensor, 1, 4),
          broadcast_stride(tensor, 2, 4), broadcast_stride(tensor, 3, 4)};
}

struct AttentionOperands {
  const Tensor& out;
  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  const Tensor* mask;
  const Tensor* lengths;
};

AttentionArgs plan_args(const AttentionOperands& operands, bool causal,
                        std::optional<double> scale) {
  const auto& [out, q, k, v, mask, lengths] = operands;
  AttentionArgs args{};
  args.out = head_strides(out);
  args.q = head_strides(q);
  args.k = head_strides(k);
  args.v = head_strides(v);
  args.batches = q.shape[0];
  args.kv_heads = k.shape[1];
  args.group_size = q.shape[1] / k.shape[1];
  args.queries = q.shape[2];
  args.keys = k.shape[2];
  args.key_size = q.shape[3];
  args.value_size = v.shape[3];
  args.scale =
      static_cast<float>(scale.value_or(1 / std::sqrt(static_cast<double>(args.key_size))));
  args.causal = causal;
  if (mask != nullptr) {
    args.mask = head_strides(*mask);
    const int added = mask->dtype == DType::float32 ? mask_float32 : mask_like_inputs;
    args.mask_kind = mask->dtype == DType::boolean ? mask_boolean : added;
  }
  if (lengths != nullptr) {
    args.length_origin = lengths->origin();
    args.length_stride = broadcast_stride(*lengths, 0, 1);
    args.length_type = index_type_of(lengths);
  }
  const int64_t width = pack_width(q.dtype);
  args.packed = is_packed(q, 3, width) && is_packed(k, 3, width) && is_packed(v, 3, width);
  return args;
}

// What attention_prefill declares.
int64_t prefill_memory(int64_t itemsize, int64_t size, int64_t keys, int64_t threads) {
  const int64_t queries = 8 * threads / simd_width;
  const int64_t terms = itemsize == 2 ? 2 : 1;
  const auto row = [](int64_t bytes) { return bytes + attention_tile_padding; };
  return (queries + keys) * row(size * itemsize) +
         queries * (row(keys * 4) + terms * row(keys * itemsize) + 32);
}

// What attention_grouped declares.
int64_t grouped_memory(int64_t size, int64_t threads) {
  return threads / simd_width * (64 + 8 * (size + 3)) * int64_t{sizeof(float)};
}

class AttentionPlan {
 public:
  AttentionPlan(const AttentionOperands& operands, bool causal, std::optional<double> scale)
      : device_(operands.q.device()),
        dtype_(operands.q.dtype),
        args_(plan_args(operands, causal, scale)),
        bindings_{write(operands.out),
                  read(operands.q),
                  read(operands.k),
                  read(operands.v),
                  read_optional(operands.mask),
                  read_optional(operands.lengths),
                  by_value(args_)},
        index_(index_type(device_, {&operands.out, &operands.q, &operands.k, &operands.v,
                                    operands.mask, operands.lengths})) {}

  void run() {
    if (device_.is_cpu()) return run_on_cpu(Op::attention, bindings_);
    const bool many = args_.queries >= min_prefill_queries && device_.limits().simdgroup_matrix;
    if (!many || !run_prefill()) run_decode();
  }

 private:
  [[nodiscard]] int64_t head_size() const { return std::max(args_.key_size, args_.value_size); }

  bool run_prefill() {
    const auto [out, q, k, v, mask, lengths, args] = bindings_;
    const std::array bindings = {
        out, q, k, v, mask, lengths, device_.stream().fault_flag(Op::attention), args};
    const int64_t size = round_up(head_size(), 32);
    return size <= max_prefill_head_size &&
           launch(device_, attention_threads, bindings, [&](int64_t limit) -> std::optional<Plan> {
             for (int64_t threads = limit; threads >= simd_width; threads /= 2) {
               for (const int64_t keys : {32, 16}) {
                 if (prefill_memory(size_of(dtype_), size, keys, threads) >
                     device_.limits().threadgroup_memory)
                   continue;
                 const int64_t blocks = ceil_div(args_.queries, 8 * threads / simd_width);
                 return Plan{{"attention_prefill.metal",
                              "attention_prefill",
                              {shader_type(dtype_), size, keys, index_, threads}},
                             threads,
                             blocks * args_.batches * args_.kv_heads * args_.group_size};
               }
             }
             return std::nullopt;
           });
  }

  [[nodiscard]] int64_t shared_rows() const { return args_.group_size * args_.queries; }
  [[nodiscard]] int64_t kv_blocks() const { return args_.batches * args_.kv_heads; }
  [[nodiscard]] bool has_whole_packs() const {
    return args_.packed != 0 && (args_.key_size | args_.value_size) % pack_width(dtype_) == 0;
  }

  void run_decode() {
    const int64_t width = pack_width(dtype_);
    const int64_t chunks = ceil_power_of_two(ceil_div(head_size(), width));
    const int64_t lanes = std::clamp<int64_t>(chunks, 4, simd_width);
    const int64_t chunks_per_lane = ceil_div(chunks, lanes);
    // Where little is read, only latency counts: each query gets a large threadgroup to itself.
    const int64_t small_parts = ceil_div(args_.keys, keys_per_small_part);
    const bool is_small =
        chunks_per_lane == 1 && kv_blocks() * shared_rows() * small_parts <= device_.limits().cores;
    if (!is_small && width == 8 && shared_rows() > 2 && head_size() <= max_grouped_head_size &&
        has_whole_packs() && device_.limits().simdgroup_matrix) {
      return run_grouped();
    }
    const int64_t rows = chunks_per_lane > 1 || is_small
                             ? 1
                             : std::min<int64_t>(ceil_power_of_two(shared_rows()), 4);
    const int64_t keys = chunks_per_lane > 1 ? 1 : is_small ? 4 : 8;
    run_in_parts(rows, device_.limits().cores * groups_per_core,
                 is_small ? small_parts : args_.keys / min_keys_per_part,
                 is_small ? usual_threads : attention_threads, [&](int64_t threads) {
                   return ShaderKey{"attention_decode.metal",
                                    "attention_decode",
                                    {shader_type(dtype_), width, chunks_per_lane, lanes, rows, keys,
                                     has_whole_packs() ? "true" : "false", index_, threads}};
                 });
  }

  void run_grouped() {
    const int64_t size = round_up(head_size(), 64);
    // Its sums take so many registers that a core runs only this many threads at once.
    const int64_t threads_per_core = usual_threads * max_grouped_head_size / size;
    const bool has_room =
        grouped_memory(size, usual_threads) <= device_.limits().threadgroup_memory;
    const int64_t most_threads = has_room ? usual_threads : attention_threads;
    run_in_parts(8, device_.limits().cores * threads_per_core / most_threads,
                 args_.keys / min_keys_per_part, most_threads, [&](int64_t threads) {
                   return ShaderKey{"attention_grouped.metal",
                                    "attention_grouped",
                                    {shader_type(dtype_), size, index_, threads}};
                 });
  }

  // A threadgroup takes `rows` queries, and the keys are cut so that there are up to `groups`.
  // `kernel(threads)` names the shader.
  template <typename Kernel>
  void run_in_parts(int64_t rows, int64_t groups, int64_t most_parts, int64_t most_threads,
                    const Kernel& kernel) {
    args_.row_blocks = make_divisor(ceil_div(shared_rows(), rows));
    const int64_t blocks = kv_blocks() * args_.row_blocks.value;
    const int64_t parts = std::clamp<int64_t>(std::min(groups / blocks, most_parts), 1, max_parts);
    args_.parts = make_divisor(parts);
    args_.by_queries = make_divisor(args_.queries);
    args_.by_kv_heads = make_divisor(args_.kv_heads);

    const int64_t all_rows = kv_blocks() * shared_rows();
    const int64_t record_bytes = (args_.value_size + 2) * int64_t{sizeof(float)};
    const Scratch partials(device_, parts > 1 ? all_rows * parts * record_bytes : 0);
    const auto [out, q, k, v, mask, lengths, args] = bindings_;
    const std::array bindings = {
        out, q, k, v, mask, lengths, partials.write(), device_.stream().fault_flag(Op::attention),
        args};
    launch(device_, most_threads, bindings,
           [&](int64_t threads) { return Plan{kernel(threads), threads, blocks * parts}; });
    if (parts == 1) return;
    launch_threads(device_, all_rows * args_.value_size * attention_partial_lanes,
                   std::array{out, partials.read(), args},
                   {"attention_decode.metal", "attention_partials", {shader_type(dtype_), index_}},
                   attention_threads);
  }

  Device& device_;
  DType dtype_;
  AttentionArgs args_;
  std::array<Binding, 7> bindings_;
  const char* index_;
};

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
                 bool causal, std::optional<double> scale, const Tensor* lengths,
                 const Tensor* out) {
  Call call(op, out, {&q, &k, &v, mask, lengths});
  const DType dtype = CommonDType(op).add("q", q).add("k", k).add("v", v).result();
  const DType masking = mask != nullptr ? mask_dtype(*mask, dtype) : dtype;
  check_shapes(q, k, v);
  if (mask != nullptr)
    broadcast_to(*mask, {q.shape[0], q.shape[1], q.shape[2], k.shape[2]}, "attention", "mask");
  if (lengths != nullptr) broadcast_to(*lengths, {q.shape[0]}, "attention", "kv_length");
  const Tensor& target = call.output({q.shape[0], q.shape[1], q.shape[2], v.shape[3]}, dtype);
  if (lengths != nullptr) lengths = &call.indices(*lengths, 0, k.shape[2]);
  if (call.has_work()) {
    if (mask != nullptr) mask = &call.input(*mask, masking);
    AttentionPlan(
        {target, call.input(q, dtype), call.input(k, dtype), call.input(v, dtype), mask, lengths},
        causal, scale)
        .run();
  }
  return call.finish();
}

}  // namespace tinsmith
