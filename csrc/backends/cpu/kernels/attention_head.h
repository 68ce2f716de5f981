// Where the CPU's attention finds its queries, keys and values, and which of them meet.
#pragma once

#include <vector>

#include "args/attention.h"
#include "backends/cpu/kernels/indices.h"
#include "backends/cpu/kernels/normalizers.h"
#include "core/errors.h"

namespace tinsmith::cpu::TINSMITH_ISA {

inline constexpr int64_t block_keys = 96;

// One key/value head of one sequence. Its rows are the queries of all the heads that share it.
class Head {
 public:
  Head(Bindings bindings, int64_t index)
      : args(bindings.back().as<AttentionArgs>()),
        bindings_(bindings),
        sequence_(index / args.kv_heads.value),
        batch_(args.sequences != 0 ? 0 : sequence_),
        kv_head_(index % args.kv_heads.value),
        keys_(is_padding() ? 0 : in_use(kv_length_slot, args.kv_length, args.keys)),
        queries_(args.sequences != 0 ? start_of(sequence_ + 1)
                                     : in_use(q_length_slot, args.q_length, args.queries)) {}

  [[nodiscard]] int64_t first_row() const {
    return args.sequences != 0 ? start_of(sequence_) * args.group_size.value : 0;
  }
  [[nodiscard]] int64_t end_row() const {
    return (args.sequences != 0 ? queries_ : args.queries) * args.group_size.value;
  }

  static void check_starts(Bindings bindings) {
    const auto& args = bindings.back().as<AttentionArgs>();
    const auto* starts = static_cast<const int32_t*>(bindings[q_starts_slot].host_address());
    for (int64_t i = 0; i <= args.sequences; ++i) {
      if (i == 0 ? starts[0] != 0 : starts[i] < starts[i - 1] || starts[i] > args.queries)
        fail(ErrorKind::index, "attention: q_starts[", i,
             "] is out of range: they must rise from 0, to at most q's ", args.queries, " tokens");
    }
  }

  void check_pages() const {
    const int64_t first = first_seen(first_row());
    for (int64_t at = first / args.page_size.value;
         first < keys_ && at * args.page_size.value < keys_; ++at) {
      if (page(at) < 0 || page(at) >= args.pages)
        fail(ErrorKind::index, "attention: block_table[", sequence_, ", ", at,
             "] is out of range: it must be from 0 to ", args.pages - 1);
    }
  }

  [[nodiscard]] Line query(int64_t row) const { return of_row(1, args.q, row); }

  // One past the last key that the row may see. It can be negative.
  [[nodiscard]] int64_t keys_seen(int64_t row) const {
    const int64_t later = queries_ - 1 - row / args.group_size.value;
    return later < 0 ? 0 : keys_ - (args.causal != 0 ? later : 0);
  }

  [[nodiscard]] int64_t first_seen(int64_t row) const {
    const int64_t later = queries_ - 1 - row / args.group_size.value;
    return args.window != 0 ? std::clamp<int64_t>(keys_ - later - args.window, 0, keys_) : 0;
  }

  // As `keys_seen`, for all the rows before `end`.
  [[nodiscard]] int64_t keys_seen_by_any(int64_t first, int64_t end) const {
    return keys_seen(std::max(first, std::min(end, queries_ * args.group_size.value) - 1));
  }

  // These lie in place if `as_floats` allows it and their features are contiguous.
  Rows keys(int64_t first, int64_t count, bool as_floats, float* scratch) const {
    return block(2, args.k, {first, count}, args.key_size, as_floats, scratch);
  }
  Rows values(int64_t first, int64_t count, bool as_floats, float* scratch) const {
    return block(3, args.v, {first, count}, args.value_size, as_floats, scratch);
  }

  void scale(float* products, int64_t count) const {
    const float* given = products;
    if (args.softcap == 0)
      return transform(products, count, [by = args.scale](Floats x) { return x * by; }, given);
    transform(
        products, count,
        [by = args.scale, cap = args.softcap](Floats x) { return cap * tanh(x * by / cap); },
        given);
  }

  // Masks a row's scaled scores, which lie `stride` apart, for `count` keys from `first`.
  void mask(float* scores, int64_t stride, int64_t row, int64_t first, int64_t count) const {
    const int64_t seen = std::clamp<int64_t>(keys_seen(row) - first, 0, count);
    for (int64_t key = seen; key < count; ++key) scores[key * stride] = -infinity;
    const int64_t unseen = std::min(first_seen(row) - first, seen);
    for (int64_t key = 0; key < unseen; ++key) scores[key * stride] = -infinity;
    if (args.mask_kind == mask_none) return;
    const Line line = of_row(4, args.mask, row).from(first);
    if (args.mask_kind == mask_boolean) {
      for (int64_t key = 0; key < seen; ++key) {
        scores[key * stride] =
            line.data[key * line.stride] != std::byte{0} ? scores[key * stride] : -infinity;
      }
      return;
    }
    std::array<float, block_keys> scratch;
    const float* added = read_line(line, seen, scratch.data());
    for (int64_t key = 0; key < seen; ++key) scores[key * stride] += added[key];
  }

  // A row that saw no key has no weight at all, and gives zeros. `scratch` may be `sums`.
  void write(int64_t row, const float* sums, int64_t stride, float largest, float weight,
             float* scratch) const {
    const auto total = static_cast<float>(with_sink(row, largest, weight));
    for (int64_t i = 0; i < args.value_size; ++i)
      scratch[i] = weight == 0 ? 0 : sums[i * stride] / total;
    const Piece<false> means = {scratch, args.value_size};
    if (!std::isfinite(means.sum_of([](Floats x) { return x; })[0])) redo_with_care(row, scratch);
    write_from(scratch, of_row(0, args.out, row), args.value_size);
  }

  const AttentionArgs& args;

 private:
  enum : size_t {
    kv_length_slot = 5,
    q_length_slot,
    table_slot,
    q_starts_slot,
    sinks_slot,
    lse_slot
  };

  [[nodiscard]] bool is_padding() const {
    return args.sequences != 0 && sequence_ == args.sequences;
  }

  [[nodiscard]] int64_t start_of(int64_t sequence) const {
    return sequence > args.sequences
               ? args.queries
               : clamp_index(load_index(bindings_[q_starts_slot], sequence), args.queries);
  }

  [[nodiscard]] int64_t page(int64_t place) const {
    return static_cast<const int32_t*>(
        bindings_[table_slot].host_address())[sequence_ * args.table_width + place];
  }

  [[nodiscard]] int64_t head_of(int64_t row) const {
    return kv_head_ * args.group_size.value + row % args.group_size.value;
  }

  // Adds the sink's weight to that of the keys, and writes their log-sum-exp.
  [[nodiscard]] double with_sink(int64_t row, double largest, double weight) const {
    if (args.has_sinks == 0 && args.has_lse == 0) return weight;
    const double sink =
        args.has_sinks != 0
            ? static_cast<const float*>(bindings_[sinks_slot].host_address())[head_of(row)]
            : -HUGE_VAL;
    if (args.has_lse != 0) {
      const double own = largest + std::log(weight);
      const int64_t head = batch_ * args.kv_heads.value * args.group_size.value + head_of(row);
      static_cast<float*>(
          bindings_[lse_slot].host_address())[head * args.queries + row / args.group_size.value] =
          static_cast<float>(std::max(own, sink) +
                             std::log1p(own == sink ? 1 : std::exp(-std::abs(own - sink))));
    }
    return weight + std::exp(sink - largest);
  }

  // Here a hidden key adds nothing, whatever it holds, and no sum overflows.
  void redo_with_care(int64_t row, float* means) const {
    const auto size = static_cast<size_t>(std::max(args.key_size, args.value_size));
    std::vector<float> own(size);
    std::vector<float> other(size);
    std::vector<double> sums(size);
    read_into(own.data(), query(row), args.key_size);
    double largest = std::numeric_limits<double>::lowest();
    double total = 0;
    for (int64_t key = first_seen(row); key < keys_seen(row) && !std::isnan(total); ++key) {
      float term = 0;
      mask(&term, 1, row, key, 1);
      if (term == -infinity) continue;
      read_into(other.data(), of_key(2, args.k, key), args.key_size);
      double score = 0;
      for (int64_t i = 0; i < args.key_size; ++i) score += double{own.data()[i]} * other.data()[i];
      score *= args.scale;
      score = (args.softcap != 0 ? args.softcap * std::tanh(score / args.softcap) : score) + term;
      const double fade = score > largest ? std::exp(std::exchange(largest, score) - score) : 1;
      const double weight = std::exp(score - largest);
      total = total * fade + weight;
      read_into(other.data(), of_key(3, args.v, key), args.value_size);
      for (size_t i = 0; i < size; ++i) sums[i] = sums[i] * fade + weight * other[i];
    }
    const double all = with_sink(row, largest, total);
    for (int64_t i = 0; i < args.value_size; ++i)
      means[i] = total == 0 ? 0 : static_cast<float>(sums.data()[i] / all);
  }

  [[nodiscard]] int64_t in_use(size_t slot, const Lengths& lengths, int64_t most) const {
    if (lengths.type.bytes == 0) return most;
    return clamp_index(load_index(bindings_[slot], lengths.origin + sequence_ * lengths.stride),
                       most);
  }

  [[nodiscard]] Line token(size_t slot, const HeadStrides& strides, int64_t batch, int64_t head,
                           int64_t index) const {
    return line_of(bindings_[slot], strides.feature)
        .moved(strides.origin + batch * strides.batch + head * strides.head +
               index * strides.token);
  }

  [[nodiscard]] Line of_row(size_t slot, const HeadStrides& strides, int64_t row) const {
    return token(slot, strides, batch_, head_of(row), row / args.group_size.value);
  }

  [[nodiscard]] Line of_key(size_t slot, const HeadStrides& strides, int64_t key) const {
    const int64_t size = args.page_size.value;
    if (size == 0) return token(slot, strides, sequence_, kv_head_, key);
    return token(slot, strides, clamp_index(page(key / size), args.pages - 1), kv_head_,
                 key % size);
  }

  Rows block(size_t slot, const HeadStrides& strides, std::pair<int64_t, int64_t> keys,
             int64_t size, bool as_floats, float* scratch) const {
    const auto [first, count] = keys;
    const int64_t run = args.page_size.value != 0 ? args.page_size.value : args.keys;
    const Line line = of_key(slot, strides, first);
    if (first % run + count <= run && (as_floats ? is_direct(line) : line.stride == 1))
      return {line, strides.token, count, size};
    for (int64_t done = 0; done < count;) {
      const int64_t some = std::min(count - done, run - (first + done) % run);
      const bool adjoin = strides.feature == 1 && strides.token == size;
      read_matrix(scratch + done * size, size, of_key(slot, strides, first + done), strides.token,
                  adjoin ? 1 : some, adjoin ? some * size : size);
      done += some;
    }
    return {{reinterpret_cast<std::byte*>(scratch), 1, DType::float32}, size, count, size};
  }

  Bindings bindings_;
  int64_t sequence_;
  int64_t batch_;  // of the queries
  int64_t kv_head_;
  int64_t keys_;     // in use
  int64_t queries_;  // one past the last in use
};

}  // namespace tinsmith::cpu::TINSMITH_ISA
