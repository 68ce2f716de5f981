// Up to 64 rows go from memory to the tensor cores through registers alone, since a trip through
// threadgroup memory takes over twice as long. Any other product is the tiled one, with a loader
// that decodes.
#include "ops/quantized_plan.h"

#include "args/quantized.h"
#include "ops/tile_tables.h"

namespace tinsmith {
namespace {

constexpr int64_t wanted_threads_per_core = 1024;
// More would leave too few threadgroups to share out evenly.
constexpr int64_t max_runs_per_thread = 8;

}  // namespace

bool ThinQuantized::by_quads() const { return unit_for(device.limits(), dtype) >= tiles::mma; }

bool ThinQuantized::can_run() const {
  return args.m == 1 || (by_quads() && args.m <= max_thin_rows);
}

// They follow from the weights' shape alone, so that a row's bits don't depend on what is fused.
void ThinQuantized::share_panels() const {
  const int64_t spare =
      device.limits().cores * wanted_threads_per_core / ceil_div(args.n, panel_rows);
  const int64_t useful = ceil_power_of_two(16 * args.k / (int64_t{run_blocks} * block_weights));
  const int64_t wanted = std::clamp(ceil_power_of_two(spare), useful / max_runs_per_thread, useful);
  args.lanes =
      static_cast<uint32_t>(std::clamp<int64_t>(wanted, simd_width, usable_threads(device)));
}

void ThinQuantized::run(const char* out_type, const char* index, Bindings bindings,
                        const Splice* splice) const {
  if (args.m == 1) {
    share_panels();
    launch(device, usable_threads(device), bindings, [&](int64_t threads) {
      args.lanes = std::min(args.lanes, static_cast<uint32_t>(threads));
      return Plan{{"quantized.metal",
                   "quantized_rows",
                   {out_type, shader_type(dtype), args.packing, by_quads() ? "true" : "false",
                    index, threads}},
                  threads,
                  args.batch.count * ceil_div(args.n, threads / args.lanes * panel_rows),
                  splice};
    });
    return;
  }
  // With many rows, reading them costs more than the weights do, so two sets of panels share that.
  const int64_t row_groups = std::min<int64_t>(ceil_power_of_two(ceil_div(args.m, 8)), 4);
  const auto groups_with = [&](int64_t sets) {
    return args.batch.count * ceil_div(args.m, 8 * row_groups) *
           ceil_div(args.n, 2 * sets * panel_rows);
  };
  const int64_t cores = device.limits().cores;
  const int64_t sets = row_groups > 1 && groups_with(2) >= 2 * cores ? 2 : 1;
  const int64_t most = sets > 1 ? 128 : groups_with(1) > cores ? 256 : 512;
  const int64_t resident = most == 512 ? 1 : sets > 1 || row_groups == 1 ? 3 : 2;
  launch(device, most, bindings, [&](int64_t threads) {
    return Plan{
        {"quantized.metal",
         "quantized_few_rows",
         {out_type, shader_type(dtype), args.packing, row_groups, sets, resident, index, threads}},
        threads,
        groups_with(sets),
        splice};
  });
}

}  // namespace tinsmith
