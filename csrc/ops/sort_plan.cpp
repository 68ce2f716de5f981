// A row that fits in 32 KB is sorted by one threadgroup, and a longer one takes a radix pass for
// each byte. topk first finds the best of each group of elements, and sorts only the k best groups.
#include "ops/sort_plan.h"

#include <cmath>

#include "dispatch/compose.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

// A threadgroup's entries must fit in Apple's 32 KB.
constexpr int64_t held_sort_bytes = int64_t{32} << 10;
constexpr int64_t min_sort_threads = 128;
// Below this, a row is sorted whole however few of it are kept.
constexpr int64_t min_sifted_length = 256;
// With fewer elements, sifting costs more in launches than it saves.
constexpr int64_t min_sifted_elements = int64_t{1} << 21;

class SortPlan {
 public:
  SortPlan(const Tensor& out, const Tensor& rows, SortOrder order, bool gives_indices)
      : out_(out),
        rows_(rows),
        device_(rows.device()),
        args_{.order = order,
              .rows = rows.shape[0],
              .length = rows.shape[1],
              .kept = out.shape[1],
              .gives_indices = gives_indices ? 1U : 0U},
        type_(shader_type(bits_dtype(rows.dtype))) {}

  void run() {
    if (device_.is_cpu())
      return run_on_cpu(Op::sort, std::array{write(out_), read(rows_), by_value(args_)});
    const bool can_sift = args_.gives_indices != 0 && args_.length >= min_sifted_length &&
                          group_size() * args_.kept * 2 <= args_.length;
    if ((!can_sift || rows_.size() < min_sifted_elements) && sort_held_rows()) return;
    if (can_sift) return sift();
    if (args_.kept == args_.length) return sort_by_digits(out_);
    const Tensor whole = empty(rows_.shape, out_.dtype, device_);
    sort_by_digits(whole);
    copy_into(slice(whole, 1, 0, args_.kept), out_);
  }

 private:
  [[nodiscard]] const char* index() const {
    return index_type(device_, {&rows_}, args_.rows * sort_digits);
  }

  bool sort_held_rows() {
    const int64_t lanes = ceil_power_of_two(ceil_div(args_.length, sorted_per_thread));
    const int64_t entry_bytes = std::max<int64_t>(2 * rows_.itemsize(), 4);
    const int64_t most_threads = held_sort_bytes / (entry_bytes * sorted_per_thread);
    args_.lanes = static_cast<uint32_t>(lanes);
    return launch(device_, most_threads, std::array{write(out_), read(rows_), by_value(args_)},
                  [&](int64_t limit) -> std::optional<Plan> {
                    if (lanes > limit) return std::nullopt;
                    const int64_t threads = std::max(lanes, std::min(min_sort_threads, limit));
                    return Plan{{"sort.metal", "sort_held_rows", {type_, index(), threads}},
                                threads,
                                ceil_div(args_.rows * lanes, threads)};
                  });
  }

  // A pass for each byte, from the lowest.
  void sort_by_digits(const Tensor& out) {
    const DType index_dtype = std::string_view(index()) == "int32_t" ? DType::int32 : DType::int64;
    const bool has_indices = args_.gives_indices != 0;
    const auto made = [&](bool is_needed, DType dtype) {
      return empty(is_needed ? rows_.shape : Dims{0}, dtype, device_);
    };
    std::array from = {rows_, made(false, index_dtype)};
    for (int64_t byte = 0; byte < rows_.itemsize(); ++byte) {
      const bool is_last = byte + 1 == rows_.itemsize();
      const std::array to = {is_last && !has_indices ? out : made(!is_last, rows_.dtype),
                             is_last && has_indices ? out : made(has_indices, index_dtype)};
      args_.shift = static_cast<uint32_t>(8 * byte);
      args_.is_last = is_last ? 1 : 0;
      for (int64_t threads = usable_threads(device_); !try_pass(to, from, threads);) threads /= 2;
      from = to;
    }
  }

  bool try_pass(const std::array<Tensor, 2>& to, const std::array<Tensor, 2>& from,
                int64_t threads) {
    args_.tiles = ceil_div(args_.length, threads * radix_items(rows_.itemsize()));
    const auto plan = [&](const char* kernel) {
      return Plan{
          {"sort.metal", kernel, {type_, index(), threads}}, threads, args_.rows * args_.tiles};
    };
    const Tensor counts = empty({args_.rows, sort_digits * args_.tiles}, DType::uint32, device_);
    if (!try_launch(device_, plan("count_digits"),
                    std::array{write(counts), read(from[0]), by_value(args_)}))
      return false;
    const Tensor ends = scan(Op::cumsum, counts, 1, nullptr);
    return try_launch(device_, plan("place_by_digit"),
                      std::array{write(to[0]), write(to[1]), read(from[0]), read(from[1]),
                                 read(ends), by_value(args_)});
  }

  [[nodiscard]] int64_t group_size() const {
    const double balanced =
        std::sqrt(static_cast<double>(args_.length) / static_cast<double>(args_.kept));
    return std::max(floor_power_of_two(static_cast<int64_t>(balanced * 1.5)),
                    pack_width(rows_.dtype));
  }

  // The k first elements are in the k groups that have the first keys, or after the last group.
  // So a row is read once, and only those are sorted.
  void sift() {
    const int64_t size = group_size();
    const int64_t groups = args_.length / size;
    const int64_t rows = args_.rows;
    const int64_t k = args_.kept;
    const auto first = [&](const Tensor& matrix, SortOrder order, bool gives_indices) {
      Tensor found = empty({rows, k}, DType::int64, device_);
      run_sort(found, matrix, order, gives_indices);
      return found;
    };
    const Tensor keys = first_keys(groups, size);
    const Tensor best = first(keys, order_of(keys.dtype, Direction::up), true);
    // In their own order, so that ties still go to the lower index.
    const Tensor picked = first(best, order_of(DType::int64, Direction::up), false);
    const Tensor starts = unsqueeze(mapped(Op::multiply, picked, size), 2);
    Tensor places = in_shape(mapped(Op::add, starts, counting(size, device_)), {rows, k * size});
    if (const int64_t rest = args_.length - groups * size) {
      const Tensor last = broadcast_to(counting(rest, device_, groups * size), {rows, rest});
      places = concatenated({&places, &last}, 1);
    }
    const Tensor candidates = take(Op::take_along_axis, rows_, places, 1, nullptr);
    take(Op::take_along_axis, places, first(candidates, args_.order, true), 1, &out_);
  }

  Tensor first_keys(int64_t groups, int64_t size) {
    const int64_t full = pack_width(rows_.dtype);
    const int64_t width = is_packed(rows_, 1, full) ? full : 1;
    const int64_t lanes =
        std::clamp<int64_t>(size / width / 4, std::min<int64_t>(size / width, 2), simd_width);
    SortArgs args = args_;
    args.tiles = groups;
    args.kept = size;
    args.lanes = static_cast<uint32_t>(lanes);
    Tensor keys = empty({args.rows, groups}, bits_dtype(rows_.dtype), device_);
    launch_threads(device_, keys.size() * lanes,
                   std::array{write(keys), read(rows_), by_value(args)},
                   {"sort.metal", "first_keys", {type_, width > 1 ? "true" : "false", index()}});
    return keys;
  }

  const Tensor& out_;
  const Tensor& rows_;
  Device& device_;
  SortArgs args_;
  const char* type_;
};

}  // namespace

SortOrder order_of(DType dtype, Direction direction) {
  return {.sign = traits(dtype).is_signed ? uint64_t{1} << (8 * size_of(dtype) - 1) : 0,
          .infinity = is_float(dtype) ? Scalar::of_real(INFINITY).bits(dtype) : 0,
          .flip = direction == Direction::up ? 0 : UINT64_MAX,
          .nan_key = direction == Direction::down_from_nan ? 0 : UINT64_MAX,
          .most = dtype == DType::boolean ? 1 : UINT64_MAX};
}

void run_sort(const Tensor& out, const Tensor& rows, SortOrder order, bool gives_indices) {
  const auto later = [](const Task& task, const Splice*) {
    const auto [order, gives_indices] = task.as<std::pair<SortOrder, bool>>();
    run_sort(task[0], task[1], order, gives_indices);
  };
  if (out.size() == 0 ||
      is_deferred(Op::sort, std::pair(order, gives_indices), later, {&out, &rows}))
    return;
  SortPlan(out, rows, order, gives_indices).run();
}

void run_search(const Tensor& out, const Tensor& sorted, const Tensor& values,
                bool is_after_equals) {
  const auto later = [](const Task& task, const Splice*) {
    run_search(task[0], task[1], task[2], task.as<bool>());
  };
  if (out.size() == 0 ||
      is_deferred(Op::searchsorted, is_after_equals, later, {&out, &sorted, &values}))
    return;
  Device& device = out.device();
  const SearchArgs args = {order_of(sorted.dtype, Direction::up), out.size(), sorted.size(),
                           is_after_equals ? 1U : 0U};
  const std::array bindings = {write(out), read(sorted), read(values), by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::searchsorted, bindings);
  launch_threads(device, args.count, bindings,
                 {"sort.metal",
                  "search_sorted",
                  {shader_type(bits_dtype(sorted.dtype)), index_type(device, {&out, &sorted})}});
}

}  // namespace tinsmith
