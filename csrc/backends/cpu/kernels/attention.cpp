// Attention with a running softmax, a block of keys at a time.
#include "args/attention.h"

#include <vector>

#include "backends/cpu/kernels/indices.h"
#include "backends/cpu/kernels/normalizers.h"
#include "backends/cpu/kernels/products.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

constexpr int64_t block_keys = 96;
constexpr float lowest = std::numeric_limits<float>::lowest();

// One key/value head of one batch. Its rows are the queries of all the heads that share it.
class Head {
 public:
  Head(Bindings bindings, int64_t index)
      : args(bindings.back().as<AttentionArgs>()),
        bindings_(bindings),
        batch_(index / args.kv_heads.value),
        kv_head_(index % args.kv_heads.value),
        keys_(in_use(5, args.kv_length, args.keys)),
        queries_(in_use(6, args.q_length, args.queries)) {}

  [[nodiscard]] Line query(int64_t row) const { return of_row(1, args.q, row); }

  // One past the last key that the row may see. It can be negative.
  [[nodiscard]] int64_t keys_seen(int64_t row) const {
    const int64_t later = queries_ - 1 - row / args.group_size.value;
    return later < 0 ? 0 : keys_ - (args.causal != 0 ? later : 0);
  }

  // The same for all the rows before `end`.
  [[nodiscard]] int64_t keys_seen_by_any(int64_t first, int64_t end) const {
    return keys_seen(std::max(first, std::min(end, queries_ * args.group_size.value) - 1));
  }

  // These lie in place if `as_floats` allows it and their features are contiguous.
  Rows keys(int64_t first, int64_t count, bool as_floats, float* scratch) const {
    return block(token(2, args.k, kv_head_, first), args.k.token, count, args.key_size, as_floats,
                 scratch);
  }
  Rows values(int64_t first, int64_t count, bool as_floats, float* scratch) const {
    return block(token(3, args.v, kv_head_, first), args.v.token, count, args.value_size, as_floats,
                 scratch);
  }

  // Masks a row's scaled scores, which lie `stride` apart, for `count` keys from `first`.
  void mask(float* scores, int64_t stride, int64_t row, int64_t first, int64_t count) const {
    const int64_t seen = std::clamp<int64_t>(keys_seen(row) - first, 0, count);
    for (int64_t key = seen; key < count; ++key) scores[key * stride] = -infinity;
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
  void write(int64_t row, const float* sums, int64_t stride, float weight, float* scratch) const {
    for (int64_t i = 0; i < args.value_size; ++i)
      scratch[i] = weight == 0 ? 0 : sums[i * stride] / weight;
    const Piece<false> means = {scratch, args.value_size};
    if (!std::isfinite(means.sum_of([](Floats x) { return x; })[0])) redo_with_care(row, scratch);
    write_from(scratch, of_row(0, args.out, row), args.value_size);
  }

  const AttentionArgs& args;

 private:
  // Here a hidden key adds nothing, whatever it holds, and no sum overflows.
  void redo_with_care(int64_t row, float* means) const {
    const auto size = static_cast<size_t>(std::max(args.key_size, args.value_size));
    std::vector<float> own(size);
    std::vector<float> other(size);
    std::vector<double> sums(size);
    read_into(own.data(), query(row), args.key_size);
    double largest = std::numeric_limits<double>::lowest();
    double total = 0;
    for (int64_t key = 0; key < keys_seen(row) && !std::isnan(total); ++key) {
      float term = 0;
      mask(&term, 1, row, key, 1);
      if (term == -infinity) continue;
      read_into(other.data(), token(2, args.k, kv_head_, key), args.key_size);
      double score = 0;
      for (int64_t i = 0; i < args.key_size; ++i) score += double{own.data()[i]} * other.data()[i];
      score = score * args.scale + term;
      const double fade = score > largest ? std::exp(std::exchange(largest, score) - score) : 1;
      const double weight = std::exp(score - largest);
      total = total * fade + weight;
      read_into(other.data(), token(3, args.v, kv_head_, key), args.value_size);
      for (size_t i = 0; i < size; ++i) sums[i] = sums[i] * fade + weight * other[i];
    }
    for (int64_t i = 0; i < args.value_size; ++i)
      means[i] = total == 0 ? 0 : static_cast<float>(sums.data()[i] / total);
  }

  [[nodiscard]] int64_t in_use(size_t slot, const Lengths& lengths, int64_t most) const {
    if (lengths.type.bytes == 0) return most;
    return clamp_index(load_index(bindings_[slot], lengths.origin + batch_ * lengths.stride), most);
  }

  [[nodiscard]] Line token(size_t slot, const HeadStrides& strides, int64_t head,
                           int64_t index) const {
    return line_of(bindings_[slot], strides.feature)
        .moved(strides.origin + batch_ * strides.batch + head * strides.head +
               index * strides.token);
  }

  [[nodiscard]] Line of_row(size_t slot, const HeadStrides& strides, int64_t row) const {
    return token(slot, strides, kv_head_ * args.group_size.value + row % args.group_size.value,
                 row / args.group_size.value);
  }

  static Rows block(const Line& first, int64_t pitch, int64_t count, int64_t size, bool as_floats,
                    float* scratch) {
    if (as_floats ? is_direct(first) : first.stride == 1) return {first, pitch, count, size};
    read_matrix(scratch, size, first, pitch, count, size);
    return {{reinterpret_cast<std::byte*>(scratch), 1, DType::float32}, size, count, size};
  }

  Bindings bindings_;
  int64_t batch_;
  int64_t kv_head_;
  int64_t keys_;  // in use
  int64_t queries_;
};

// Room for `rows` rows at a time.
struct Workspace {
  Workspace(const AttentionArgs& args, int64_t rows) {
    const int64_t size = round_up(std::max(args.key_size, args.value_size), lanes);
    queries = scratch_for<float>(rows * (2 * size + block_keys) + block_keys * size);
    sums = queries + rows * size;
    scores = sums + rows * size;
    block = scores + rows * block_keys;
    std::fill(queries, scores, 0.0F);
  }

  float* queries;
  float* sums;
  float* scores;
  float* block;
};

// For fewer rows than a vector has lanes: vectors run along the features, and the rows take turns
// at each block of keys while it is in the cache.
void attend_few(const Head& head, int64_t first_row, int64_t rows) {
  const AttentionArgs& args = head.args;
  const auto [queries, sums, scores, block] = Workspace(args, rows);
  std::array<float, lanes> largest;
  std::array<float, lanes> weights{};
  largest.fill(lowest);
  for (int64_t row = 0; row < rows; ++row)
    read_into(queries + row * args.key_size, head.query(first_row + row), args.key_size);
  const int64_t end = head.keys_seen_by_any(first_row, first_row + rows);
  for (int64_t first = 0; first < end; first += block_keys) {
    const auto seen_by = [&](int64_t row, Rows lines) {
      lines.count = std::clamp<int64_t>(head.keys_seen(first_row + row) - first, 0, lines.count);
      return lines;
    };
    const Rows keys = head.keys(first, std::min(block_keys, end - first), false, block);
    for (int64_t row = 0; row < rows; ++row) {
      const Rows seen = seen_by(row, keys);
      float* own = scores + row * block_keys;
      const Piece<false> piece = {own, seen.count};
      std::fill_n(own, seen.count, 0.0F);
      add_dots(own, seen, queries + row * args.key_size);
      for (int64_t key = 0; key < seen.count; ++key) own[key] *= args.scale;
      head.mask(own, 1, first_row + row, first, seen.count);
      const Floats top = larger(splat(largest.data()[row]), piece.largest());
      const float fade = exp_nonpositive(std::exchange(largest.data()[row], top[0]) - top)[0];
      transform(
          own, seen.count, [top](Floats score) { return exp_nonpositive(score - top); },
          piece.values);
      weights.data()[row] =
          weights.data()[row] * fade + piece.sum_of([](Floats x) { return x; })[0];
      for (int64_t i = 0; i < args.value_size; ++i) sums[row * args.value_size + i] *= fade;
    }
    const Rows values = head.values(first, keys.count, false, block);
    for (int64_t row = 0; row < rows; ++row)
      add_scaled_rows(sums + row * args.value_size, seen_by(row, values),
                      scores + row * block_keys);
  }
  for (int64_t row = 0; row < rows; ++row) {
    float* own = sums + row * args.value_size;
    head.write(first_row + row, own, 1, weights.data()[row], own);
  }
}

// For up to a panel's width of rows: each lane holds one, so the softmax needs no shuffles.
void attend_panel(const Head& head, int64_t first_row, int64_t rows) {
  const AttentionArgs& args = head.args;
  const auto [queries, sums, scores, block] = Workspace(args, panel_width);
  for (int64_t row = 0; row < rows; ++row) {
    const float* query = read_line(head.query(first_row + row), args.key_size, block);
    for (int64_t i = 0; i < args.key_size; ++i) queries[i * panel_width + row] = query[i];
  }
  const auto floats_of = [](const Rows& lines) {
    return reinterpret_cast<const float*>(lines.first.data);
  };
  Floats largest[2] = {splat(lowest), splat(lowest)};
  Floats weights[2] = {};
  const int64_t end = head.keys_seen_by_any(first_row, first_row + rows);
  for (int64_t first = 0; first < end; first += block_keys) {
    const int64_t count = std::min(block_keys, end - first);
    const Rows keys = head.keys(first, count, true, block);
    std::fill_n(scores, count * panel_width, 0.0F);
    multiply_panel(scores, panel_width, {floats_of(keys), keys.pitch, 1}, queries, panel_width,
                   count, args.key_size);
    transform(
        scores, count * panel_width, [scale = args.scale](Floats x) { return x * scale; },
        static_cast<const float*>(scores));
    for (int64_t row = 0; row < rows; ++row)
      head.mask(scores + row, panel_width, first_row + row, first, count);

    for (int side = 0; side < 2; ++side) {
      float* own = scores + side * lanes;
      Floats top = largest[side];
      for (int64_t key = 0; key < count; ++key) top = larger(top, load(own + key * panel_width));
      const Floats fade = exp_nonpositive(std::exchange(largest[side], top) - top);
      Floats added = {};
      for (int64_t key = 0; key < count; ++key) {
        const Floats weight = exp_nonpositive(load(own + key * panel_width) - top);
        store(own + key * panel_width, weight);
        added += weight;
      }
      weights[side] = weights[side] * fade + added;
      for (int64_t i = 0; i < args.value_size; ++i) {
        float* sum = sums + i * panel_width + side * lanes;
        store(sum, load(sum) * fade);
      }
    }
    const Rows values = head.values(first, count, true, block);
    multiply_panel(sums, panel_width, {floats_of(values), 1, values.pitch}, scores, panel_width,
                   args.value_size, count);
  }
  for (int64_t row = 0; row < rows; ++row) {
    head.write(first_row + row, sums + row, panel_width, weights[row / lanes][row % lanes], block);
  }
}

void attention(Bindings bindings) {
  const auto& args = bindings.back().as<AttentionArgs>();
  const int64_t rows = args.group_size.value * args.queries;
  const int64_t heads = args.batches * args.kv_heads.value;
  const int64_t cost = args.keys * (args.key_size + args.value_size);
  if (rows < lanes) {
    // Each thread gets one stretch of rows, so that few heads are read by more than one.
    const int64_t shares = std::min(
        heads * rows, std::max<int64_t>(thread_count(), heads / thread_count() * thread_count()));
    return parallel_for(shares, heads * rows / shares * cost, [&](int64_t begin, int64_t end) {
      const int64_t last = heads * rows * end / shares;
      for (int64_t row = heads * rows * begin / shares; row < last;) {
        const int64_t count = std::min(rows - row % rows, last - row);
        attend_few(Head(bindings, row / rows), row % rows, count);
        row += count;
      }
    });
  }
  const int64_t blocks = ceil_div(rows, panel_width);
  parallel_for(heads * blocks, panel_width * cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first_row = task % blocks * panel_width;
      attend_panel(Head(bindings, task / blocks), first_row,
                   std::min(panel_width, rows - first_row));
    }
  });
}

}  // namespace

void add_attention_kernels(KernelTable& table) { table[Op::attention] = attention; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
