#include "args/resize.h"

#include <vector>

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Calls write(offset in the result, offset of the image, neighbours) for each row of the result,
// with all its channels if they are last.
template <typename Write>
void for_each_row(const ResizeArgs& args, int64_t length, const Write& write) {
  const int64_t planes = args.channels_last != 0 ? 1 : args.channels.value;
  parallel_for(args.count / length, length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t plane = row / args.down.places.value;
      write(row * length,
            args.origin + plane / planes * args.batch_stride + plane % planes * args.channel_stride,
            neighbours_of(row % args.down.places.value, args.down));
    }
  });
}

using Columns = std::vector<Neighbours<int64_t>>;

template <typename T>
void pick_nearest(Bindings bindings, const Columns& columns, int64_t run) {
  const auto& args = bindings.back().as<ResizeArgs>();
  auto* out = static_cast<T*>(bindings[0].host_address());
  const auto* in = static_cast<const T*>(bindings[1].host_address());
  for_each_row(args, std::ssize(columns) * run,
               [&](int64_t at, int64_t image, Neighbours<int64_t> y) {
                 const T* row = in + image + y.first;
                 const int64_t stride = args.channel_stride;
                 for (T* target = out + at; const auto& x : columns) {
                   if (run == 1) *target = row[x.first];
                   for (int64_t i = 0; run > 1 && i < run; ++i)
                     target[i] = row[x.first + i * stride];
                   target += run;
                 }
               });
}

// Two of the input's rows are blended first, which takes vectors whatever the layout.
void blend_rows(Bindings bindings, const Columns& columns, int64_t run) {
  const auto& args = bindings.back().as<ResizeArgs>();
  const int64_t given = args.across.size * run;
  const int64_t length = std::ssize(columns) * run;
  const Line in = line_of(bindings[1], run > 1 ? args.channel_stride : args.across.stride);
  const bool is_one_line = run == 1 || args.across.stride == run * in.stride;
  for_each_row(args, length, [&](int64_t at, int64_t image, Neighbours<int64_t> y) {
    auto* upper = scratch_for<float>(2 * given + length);
    float* lower = upper + given;
    for (const auto& [room, offset] : {std::pair(upper, y.first), std::pair(lower, y.second)}) {
      read_matrix(room, run, in.moved(image + offset), is_one_line ? 0 : args.across.stride,
                  is_one_line ? 1 : args.across.size, is_one_line ? given : run);
    }
    for (int64_t i = 0; i < given; ++i) upper[i] = blended(upper[i], lower[i], y.share);
    const Line out = line_of(bindings[0], 1).moved(at);
    float* const results = workplace(out, lower + given);
    for (float* target = results; const auto [first, second, share] : columns) {
      if (run == 1) *target = blended(upper[first], upper[second], share);
      for (int64_t i = 0; run > 1 && i < run; ++i)
        target[i] = blended(upper[first + i], upper[second + i], share);
      target += run;
    }
    write_line(results, out, length);
  });
}

void resize(Bindings bindings) {
  const auto& args = bindings.back().as<ResizeArgs>();
  const int64_t run = args.channels_last != 0 ? args.channels.value : 1;
  ResizeAxis across = args.across;
  if (args.is_linear != 0) across.stride = run;
  Columns columns(static_cast<size_t>(across.places.value));
  for (int64_t i = 0; i < across.places.value; ++i) columns.data()[i] = neighbours_of(i, across);
  if (args.is_linear != 0) return blend_rows(bindings, columns, run);
  with_width(size_of(bindings[0].dtype),
             [&]<typename T>(Tag<T>) { pick_nearest<T>(bindings, columns, run); });
}

}  // namespace

void add_resize_kernels(KernelTable& table) { table[Op::interpolate] = resize; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
