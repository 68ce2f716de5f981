#include "ops/matvec_plan.h"

namespace tinsmith {
namespace {

constexpr int64_t threads_per_core = 512;
constexpr int64_t max_loads_in_flight = 6;

}  // namespace

// `groups` threadgroups would each go through k, `step` at a time.
void MatvecPlan::cut_into_parts(int64_t groups, int64_t step) {
  const int64_t k = std::max<int64_t>(args_.k, 1);
  args_.part_length = part_length_for(device_, k, groups, step);
  args_.parts = ceil_div(k, args_.part_length);
}

void MatvecPlan::cut_skinny() {
  const bool by_dots = runs_down_columns(matrix_b);
  args_.columns = make_divisor(args_.n);
  args_.a_packed = takes_packs(matrix_a, false, skinny_width());
  args_.b_packed = takes_packs(matrix_b, by_dots, skinny_width());
  if (by_dots) return cut_into_parts(row_blocks() * args_.n, usual_threads * skinny_width());
  cut_into_parts(row_blocks() * ceil_div(chunks_across(), threads_across()),
                 usual_threads / threads_across());
}

// Sets the lanes, and gives the loads that each has in flight. A small product is spread over all
// the threads that can run at once. In a large one each thread takes more, to spread the cost of
// finding its place.
int64_t MatvecPlan::share_dots(int64_t teams, int64_t threads) {
  const int64_t chunks =
      std::max<int64_t>(ceil_div(std::min(args_.k, args_.part_length), skinny_width()), 1);
  const int64_t share = std::clamp<int64_t>(
      teams * chunks / (device_.limits().cores * threads_per_core), 1, min_loads_per_thread);
  const int64_t lanes = std::min(ceil_power_of_two(ceil_div(chunks, share)), threads);
  args_.lanes = static_cast<uint32_t>(lanes);
  const int64_t each = ceil_div(chunks, lanes);
  return is_plain_row() ? ceil_div(each, ceil_div(each, max_loads_in_flight)) : 4;
}

Plan MatvecPlan::plan_dots(int64_t threads) {
  const int64_t teams = row_blocks() * args_.parts * args_.n;
  const int64_t loads = share_dots(teams, threads);
  return {{"matvec.metal",
           "matvec_dot",
           {out_type(), shader_type(dtype()), skinny_width(), skinny_rows(), loads,
            is_plain_row() ? "true" : "false", index(), threads}},
          threads,
          ceil_div(teams, threads / args_.lanes),
          splice_,
          first_side()};
}

// Each thread gets four loads or more, to have them in flight together.
Plan MatvecPlan::plan_scaled_rows(int64_t threads) {
  const int64_t depth = std::min(args_.k, args_.part_length);
  const int64_t lanes = std::min(floor_power_of_two(depth / 4), threads / threads_across());
  args_.lanes = static_cast<uint32_t>(lanes);
  return {{"matvec.metal",
           "matvec_axpy",
           {out_type(), shader_type(dtype()), skinny_width(), skinny_rows(), index(), threads}},
          threads,
          row_blocks() * args_.parts * ceil_div(chunks_across(), threads / lanes),
          splice_,
          first_side()};
}

void MatvecPlan::run_skinny() {
  cut_skinny();
  const int64_t sum_bytes = std::max<int64_t>(size_of(dtype()), 4);
  const Scratch partials(device_, args_.parts > 1 ? outputs() * args_.parts * sum_bytes : 0);
  const auto [out, a, b, c, args] = bindings();
  launch(device_, usual_threads, std::array{out, a, b, c, partials.write(), args},
         [&](int64_t threads) {
           return runs_down_columns(matrix_b) ? plan_dots(threads) : plan_scaled_rows(threads);
         });
  add_parts(partials);
}

void MatvecPlan::add_parts(const Scratch& partials) {
  if (args_.parts == 1) return;
  const auto [out, a, b, c, args] = bindings();
  launch(device_, usual_threads, std::array{out, c, partials.read(), args}, [&](int64_t threads) {
    const int64_t lanes = lanes_for_partials(outputs(), args_.parts, threads);
    args_.lanes = static_cast<uint32_t>(lanes);
    return Plan{
        {"matvec.metal", "matvec_partials", {out_type(), shader_type(dtype()), index(), threads}},
        threads,
        ceil_div(outputs(), threads / lanes),
        splice_};
  });
}

std::optional<RowProduct> MatvecPlan::as_plain_row() {
  cut_skinny();
  if (!is_plain_row()) return std::nullopt;
  const int64_t threads = usable_threads(device_);
  const int64_t loads = share_dots(args_.n, threads);
  return RowProduct{args_, tensors_[matrix_a] == &product_.a ? size_t{1} : size_t{2}, loads,
                    threads};
}

}  // namespace tinsmith
