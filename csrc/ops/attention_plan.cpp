#include "ops/attention_plan.h"

#include <cmath>

#include "args/attention.h"
#include "core/streams/recorder.h"
#include "dispatch/launch.h"
#include "ops/tile_tables.h"

namespace tinsmith {
namespace {

constexpr int64_t attention_threads = 128;
// With fewer, a tile is mostly empty.
constexpr int64_t min_tiled_queries = 8;
constexpr int64_t decode_groups_per_core = 4;
constexpr int64_t min_keys_per_part = 128;
constexpr int64_t keys_per_small_part = 512;
// Of the keys and values that the threadgroups in flight share.
constexpr int64_t cached_bytes = int64_t{16} << 20;

HeadStrides head_strides(const Tensor& tensor) {
  return {tensor.origin(), broadcast_stride(tensor, 0, 4), broadcast_stride(tensor, 1, 4),
          broadcast_stride(tensor, 2, 4), broadcast_stride(tensor, 3, 4)};
}

Lengths lengths_of(const Tensor* tensor) {
  if (tensor == nullptr) return {};
  return {tensor->origin(), broadcast_stride(*tensor, 0, 1), index_type_of(tensor)};
}

bool has_whole_packs(const Tensor& tensor, int64_t width) {
  return is_packed(tensor, 3, width) && tensor.shape[3] % width == 0;
}

AttentionArgs plan_args(const Attention& attention, const AttentionOptions& options) {
  const auto& [out, q, k, v, mask, kv_length, q_length, table, q_starts, sinks, lse] = attention;
  const auto& [causal, scale, window, softcap] = options;
  AttentionArgs args{};
  args.out = head_strides(out);
  args.q = head_strides(q);
  args.k = head_strides(k);
  args.v = head_strides(v);
  args.batches = q.shape[0];
  args.kv_heads = make_divisor(k.shape[1]);
  args.group_size = make_divisor(q.shape[1] / k.shape[1]);
  args.together = make_divisor(1);
  args.queries = q.shape[2];
  args.keys = k.shape[2];
  args.key_size = q.shape[3];
  args.value_size = v.shape[3];
  args.kv_length = lengths_of(kv_length);
  args.q_length = lengths_of(q_length);
  args.scale =
      static_cast<float>(scale.value_or(1 / std::sqrt(static_cast<double>(args.key_size))));
  args.causal = causal;
  if (table != nullptr) {
    args.page_size = make_divisor(k.shape[2]);
    args.pages = k.shape[0];
    args.table_width = table->shape[1];
    args.keys *= args.table_width;
  }
  args.sequences = q_starts != nullptr ? q_starts->size() - 1 : 0;
  args.window = window < args.keys ? window : 0;
  args.softcap = static_cast<float>(softcap);
  args.softcap_inverse = softcap != 0 ? 1 / args.softcap : 0;
  args.has_sinks = sinks != nullptr;
  args.has_lse = lse != nullptr;
  if (mask != nullptr) {
    args.mask = head_strides(*mask);
    const int added = mask->dtype == DType::float32 ? mask_float32 : mask_like_inputs;
    args.mask_kind = mask->dtype == DType::boolean ? mask_boolean : added;
  }
  args.out_packed = has_whole_packs(out, pack_width(out.dtype));
  return args;
}

class AttentionPlan {
 public:
  AttentionPlan(const Attention& attention, const AttentionOptions& options)
      : device_(attention.q.device()),
        dtype_(attention.q.dtype),
        args_(plan_args(attention, options)),
        bindings_{write(attention.out),
                  read(attention.q),
                  read(attention.k),
                  read(attention.v),
                  read_optional(attention.mask),
                  read_optional(attention.kv_length),
                  read_optional(attention.q_length),
                  read_optional(attention.block_table),
                  read_optional(attention.q_starts),
                  read_optional(attention.sinks),
                  attention.lse != nullptr ? write(*attention.lse) : Binding{},
                  by_value(args_)},
        index_(index_type(device_,
                          {&attention.out, &attention.q, &attention.k, &attention.v, attention.mask,
                           attention.kv_length, attention.q_length, attention.block_table},
                          args_.keys)),
        is_packed_(has_whole_packs(attention.q, pack_width(dtype_)) &&
                   has_whole_packs(attention.k, pack_width(dtype_)) &&
                   has_whole_packs(attention.v, pack_width(dtype_))) {}

  void run() {
    if (device_.is_cpu()) return run_on_cpu(Op::attention, bindings_);
    // Plain arithmetic keeps up with memory only while few queries share each key.
    const bool is_shared = !is_small() && usual_rows() * pack_width(dtype_) > 16;
    // The tiles take the largest product for the largest score.
    const bool is_ordered = args_.scale > 0 && std::isnormal(args_.scale * 2);
    if ((usual_queries() >= min_tiled_queries || is_shared) && is_ordered && run_tiled()) return;
    run_decode();
  }

 private:
  [[nodiscard]] int64_t head_size() const { return std::max(args_.key_size, args_.value_size); }
  [[nodiscard]] int64_t head_rows() const { return args_.group_size.value * args_.queries; }
  [[nodiscard]] int64_t kv_heads() const { return args_.batches * args_.kv_heads.value; }
  // These go by the mean of sequences that lie end to end.
  [[nodiscard]] int64_t usual_queries() const {
    return ceil_div(args_.queries, std::max<int64_t>(args_.sequences, 1));
  }
  [[nodiscard]] int64_t usual_rows() const { return args_.group_size.value * usual_queries(); }
  [[nodiscard]] int64_t usual_heads() const {
    return kv_heads() * std::max<int64_t>(args_.sequences, 1);
  }
  [[nodiscard]] int64_t usual_keys() const { return args_.window != 0 ? args_.window : args_.keys; }
  [[nodiscard]] int64_t small_parts() const { return ceil_div(usual_keys(), keys_per_small_part); }
  [[nodiscard]] bool is_paged() const { return args_.page_size.value != 0; }

  // Where little is read, only latency counts: each query gets a large threadgroup to itself.
  [[nodiscard]] bool is_small() const {
    return head_size() <= simd_width * pack_width(dtype_) &&
           kv_heads() * head_rows() * small_parts() <= device_.limits().cores;
  }

  // Those that both kernels start with, and then their own.
  template <typename... Own>
  std::array<Binding, 13 + sizeof...(Own)> bindings_with(const Scratch& partials, Own... own) {
    const auto [out, q, k, v, mask, kv_length, q_length, table, starts, sinks, lse, args] =
        bindings_;
    const Binding fault = device_.stream().fault_flag(Op::attention);
    return {out,   q,     k,      v,     mask, kv_length, q_length, partials.write(),
            fault, table, starts, sinks, lse,  own...};
  }

  bool run_tiled() {
    const int64_t key_size = round_up(args_.key_size, 16);
    const int64_t value_size = round_up(args_.value_size, 16);
    const int64_t options = (args_.softcap != 0 ? with_softcap : 0) |
                            (args_.window != 0 ? with_window : 0) |
                            with_pages * args_.page_size.value;
    for (const AttentionTiles& tile : attention_tiles()) {
      if (!tile.suits(device_.limits(), dtype_,
                      {usual_heads(), usual_rows(), key_size, value_size}))
        continue;
      const int64_t rows = tile.simds * tile.rows;
      const int64_t head_bytes = (args_.keys + 1) * (key_size + value_size) * size_of(dtype_);
      const int64_t turns =
          args_.causal != 0 ? ceil_div(kv_heads(), std::max<int64_t>(cached_bytes / head_bytes, 1))
                            : kv_heads();
      args_.together = make_divisor(ceil_div(kv_heads(), turns));
      const int64_t blocks = cut_rows(rows);
      const Scratch partials =
          cut_keys(parts_to_fill(device_.limits(), blocks, tile.threads(), tile.resident),
                   usual_keys() / std::max(2 * tile.keys, 2 * usual_rows()));
      const Scratch summary = summarize_mask(rows, tile.keys);
      const std::array bindings =
          bindings_with(partials, summary.read(), by_value(args_),
                        threadgroup_memory(tile.memory(dtype_, key_size, value_size)));
      const Plan plan = {{"attention_tiles.metal",
                          "attention_tiles",
                          {shader_type(dtype_), key_size, value_size, args_.mask_kind, options,
                           is_packed_ ? "true" : "false", index_, unit_argument(tile.unit),
                           tile.simds, tile.rows, tile.keys, tile.slots, tile.resident}},
                         tile.threads(),
                         blocks * args_.parts.value};
      if (!try_launch(device_, plan, bindings)) continue;
      merge_parts(partials);
      return true;
    }
    return false;
  }

  Scratch summarize_mask(int64_t rows, int64_t keys) {
    if (args_.mask_kind == mask_none || args_.keys == 0 || args_.window != 0) return {device_, 0};
    const HeadStrides& mask = args_.mask;
    const SummaryArgs shape = {mask.batch != 0 ? args_.batches : 1,
                               mask.head != 0 ? args_.kv_heads.value : 1,
                               mask.token != 0 ? args_.row_blocks.value : 1,
                               ceil_div(args_.keys, keys),
                               rows,
                               keys};
    const int64_t per_head = shape.row_blocks * shape.key_blocks;
    const int64_t blocks = shape.batches * shape.kv_heads * per_head;
    args_.summary = {0, mask.batch != 0 ? shape.kv_heads * per_head : 0,
                     mask.head != 0 ? per_head : 0, mask.token != 0 ? shape.key_blocks : 0, 1};
    Scratch summary(device_, blocks);
    launch(device_, attention_threads,
           std::array{summary.write(), bindings_[4], by_value(args_), by_value(shape)},
           [&](int64_t threads) {
             return Plan{{"attention_tiles.metal",
                          "attention_mask_summary",
                          {shader_type(dtype_), index_, threads}},
                         threads,
                         blocks};
           });
    return summary;
  }

  void run_decode() {
    const int64_t width = pack_width(dtype_);
    const int64_t chunks = ceil_power_of_two(ceil_div(head_size(), width));
    const int64_t lanes = std::clamp<int64_t>(chunks, 4, simd_width);
    const int64_t chunks_per_lane = ceil_div(chunks, lanes);
    const bool small = is_small();
    const int64_t rows =
        chunks_per_lane > 1 || small ? 1 : std::min<int64_t>(ceil_power_of_two(usual_rows()), 4);
    const int64_t keys = chunks_per_lane > 1 ? 1 : small ? 4 : 8;
    const bool is_plain = args_.mask_kind == mask_none && args_.softcap == 0 && args_.window == 0 &&
                          args_.sequences == 0;
    const int64_t blocks = cut_rows(rows);
    // A small call is cut only where that pays for the second launch, and then over all the cores.
    const int64_t groups = device_.limits().cores * (small ? 1 : decode_groups_per_core);
    const Scratch partials = cut_keys(
        groups / blocks, small && small_parts() == 1 ? 1 : usual_keys() / min_keys_per_part);
    const std::array bindings = bindings_with(partials, by_value(args_));
    launch(device_, small ? usual_threads : attention_threads, bindings, [&](int64_t threads) {
      return Plan{{"attention_decode.metal",
                   "attention_decode",
                   {shader_type(dtype_), width, chunks_per_lane, lanes, rows, keys,
                    is_plain ? "true" : "false", is_paged() ? "true" : "false",
                    is_packed_ ? "true" : "false", index_, threads}},
                  threads,
                  blocks * args_.parts.value};
    });
    merge_parts(partials);
  }

  // Gives the threadgroups for each part, if one takes this many rows.
  int64_t cut_rows(int64_t rows) {
    args_.row_blocks = make_divisor(args_.sequences != 0 ? head_rows() / rows + args_.sequences + 1
                                                         : ceil_div(head_rows(), rows));
    return round_up(kv_heads(), args_.together.value) * args_.row_blocks.value;
  }

  // Gives room for the parts' records.
  Scratch cut_keys(int64_t wanted_parts, int64_t most_parts) {
    const int64_t parts =
        std::clamp<int64_t>(std::min(wanted_parts, most_parts), 1, max_attention_parts);
    args_.parts = make_divisor(parts);
    const int64_t record_bytes = record_floats(args_.value_size) * size_of(DType::float32);
    return {device_, parts > 1 ? kv_heads() * head_rows() * parts * record_bytes : 0};
  }

  void merge_parts(const Scratch& partials) {
    if (args_.parts.value == 1) return;
    args_.by_queries = make_divisor(args_.queries);
    args_.by_value_size = make_divisor(args_.value_size);
    launch_threads(device_, kv_heads() * head_rows() * args_.value_size * attention_partial_lanes,
                   std::array{bindings_.front(), partials.read(), bindings_[9], bindings_[10],
                              bindings_.back()},
                   {"attention_decode.metal", "attention_partials", {shader_type(dtype_), index_}},
                   attention_threads);
  }

  Device& device_;
  DType dtype_;
  AttentionArgs args_;
  std::array<Binding, 12> bindings_;
  const char* index_;
  bool is_packed_;
};

}  // namespace

void run_attention(const Attention& attention, const AttentionOptions& options) {
  Recorder* recorder = Recorder::deferring();
  // A task has one result, so with two a capture takes the commands themselves.
  if (recorder == nullptr || attention.lse != nullptr)
    return AttentionPlan(attention, options).run();
  const auto run = [](const Task& task, const Splice*) {
    run_attention({task[0], task[1], task[2], task[3], task.optional(4), task.optional(5),
                   task.optional(6), task.optional(7), task.optional(8), task.optional(9), nullptr},
                  task.as<AttentionOptions>());
  };
  const auto& [out, q, k, v, mask, kv_length, q_length, table, q_starts, sinks, lse] = attention;
  recorder->defer({Task::Kind::other, Op::attention, options, run,
                   kv_length != nullptr || q_length != nullptr || q_starts != nullptr},
                  {&out, &q, &k, &v, mask, kv_length, q_length, table, q_starts, sinks});
}

}  // namespace tinsmith
