// Attention with a running softmax, a block of keys at a time.
#include "backends/cpu/kernels/attention_head.h"
#include "backends/cpu/kernels/products.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

constexpr float lowest = std::numeric_limits<float>::lowest();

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
  for (int64_t first = head.first_seen(first_row); first < end; first += block_keys) {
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
      head.scale(own, seen.count);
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
    head.write(first_row + row, own, 1, largest.data()[row], weights.data()[row], own);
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
  for (int64_t first = head.first_seen(first_row); first < end; first += block_keys) {
    const int64_t count = std::min(block_keys, end - first);
    const Rows keys = head.keys(first, count, true, block);
    std::fill_n(scores, count * panel_width, 0.0F);
    multiply_panel(scores, panel_width, {floats_of(keys), keys.pitch, 1}, queries, panel_width,
                   count, args.key_size);
    head.scale(scores, count * panel_width);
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
    head.write(first_row + row, sums + row, panel_width, largest[row / lanes][row % lanes],
               weights[row / lanes][row % lanes], block);
  }
}

// For sequences that lie end to end, each with its own number of rows.
void attend_sequences(Bindings bindings, int64_t cost) {
  struct Task {
    int64_t head, first_row, rows;
  };
  const auto& args = bindings.back().as<AttentionArgs>();
  std::vector<Task> tasks;
  for (int64_t index = 0; index < (args.sequences + 1) * args.kv_heads.value; ++index) {
    const Head head(bindings, index);
    for (int64_t row = head.first_row(); row < head.end_row(); row += panel_width)
      tasks.push_back({index, row, std::min(panel_width, head.end_row() - row)});
  }
  parallel_for(std::ssize(tasks), cost, [&](int64_t begin, int64_t end) {
    for (const auto [head, first_row, rows] : std::span(tasks.data() + begin, tasks.data() + end))
      (rows < lanes ? attend_few : attend_panel)(Head(bindings, head), first_row, rows);
  });
}

void attention(Bindings bindings) {
  const auto& args = bindings.back().as<AttentionArgs>();
  const int64_t rows = args.group_size.value * args.queries;
  const int64_t heads = args.batches * args.kv_heads.value;
  const int64_t cost = args.keys * (args.key_size + args.value_size);
  if (args.sequences != 0) Head::check_starts(bindings);
  for (int64_t i = 0; args.page_size.value != 0 && i < std::max(args.batches, args.sequences); ++i)
    Head(bindings, i * args.kv_heads.value).check_pages();
  if (args.sequences != 0) return attend_sequences(bindings, cost);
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
