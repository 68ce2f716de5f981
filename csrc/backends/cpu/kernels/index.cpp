#include "args/index.h"

#include "backends/cpu/kernels/families.h"
#include "backends/cpu/kernels/indices.h"
#include "core/errors.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

void check_indices(Bindings bindings) {
  const auto& args = bindings.back().as<IndexCheckArgs>();
  const auto op = static_cast<Op>(args.op);
  const int64_t stride = args.walk.axes[0].strides[0];
  with_integer_type(bindings[0].dtype, [&]<typename T>(Tag<T>) {
    for_each_run(args.walk, 0, args.walk.count, args.walk.count,
                 [&](const Offsets<1>& offsets, int64_t count) {
                   const T* indices =
                       static_cast<const T*>(bindings[0].host_address()) + offsets[0];
                   for (int64_t i = 0; i < count; ++i) {
                     const T index = indices[i * stride];
                     if (std::cmp_greater_equal(index, args.lowest) &&
                         std::cmp_less_equal(index, args.highest))
                       continue;
                     fail(ErrorKind::index, op, ": ", index_argument(op), " holds ", index,
                          ", which is out of range: ",
                          args.highest < args.lowest
                              ? "the axis is empty"
                              : text("it must be from ", args.lowest, " to ", args.highest));
                   }
                 });
  });
}

// Moves the elements from `begin` to `end` whose place on the axis is one that `accepts` takes.
template <bool PUTS, typename Accepts>
void move_indexed(Bindings bindings, int64_t begin, int64_t end, const Accepts& accepts) {
  const auto& args = bindings.back().as<IndexArgs>();
  const auto& strides = args.walk.axes[0].strides;
  const Line plain = PUTS ? line_of(bindings[1], strides[operand_plain])
                          : output_line(bindings, strides[operand_plain], args.walk.count,
                                        args.walk.axes[0].size.value);
  const Line indexed = line_of(bindings[PUTS ? 0 : 1], strides[operand_indexed]);
  const auto place_at = [&](int64_t offset) {
    const int64_t index = load_index(bindings[2], offset);
    return clamp_index(index < 0 ? index + args.axis_size : index, args.axis_size - 1);
  };
  for_each_run(
      args.walk, begin, end, args.walk.count, [&](const Offsets<4>& offsets, int64_t count) {
        const Line plain_run = plain.moved(offsets[operand_plain]);
        const Line indexed_run = indexed.moved(offsets[operand_indexed]);
        if (strides[operand_indices] == 0) {
          const int64_t place = place_at(offsets[operand_indices]);
          const Line slice = indexed_run.moved(place * args.axis_stride);
          if (accepts(place))
            move_elements(PUTS ? slice : plain_run, PUTS ? plain_run : slice, count);
          return;
        }
        with_width(size_of(plain.dtype), [&]<typename T>(Tag<T>) {
          for (int64_t i = 0; i < count; ++i) {
            const int64_t place = place_at(offsets[operand_indices] + i * strides[operand_indices]);
            T& listed = reinterpret_cast<T*>(plain_run.data)[i * plain.stride];
            T& placed = reinterpret_cast<T*>(
                indexed_run.data)[i * indexed.stride + place * args.axis_stride];
            if (accepts(place)) (PUTS ? placed : listed) = PUTS ? listed : placed;
          }
        });
      });
}

void take(Bindings bindings) {
  parallel_for(bindings.back().as<IndexArgs>().walk.count, 1, [&](int64_t begin, int64_t end) {
    move_indexed<false>(bindings, begin, end, [](int64_t) { return true; });
  });
}

// Threads divide the places between them, so that of duplicate indices one wins whole.
void put(Bindings bindings) {
  const auto& args = bindings.back().as<IndexArgs>();
  const Axis<4>& run = args.walk.axes[0];
  const bool moves_slices = run.strides[operand_indices] == 0 && run.size.value >= 64;
  const int64_t shares = moves_slices ? thread_count() : 1;
  parallel_for(shares, args.walk.count / shares, [&](int64_t begin, int64_t end) {
    move_indexed<true>(bindings, 0, args.walk.count, [&](int64_t place) {
      return shares == 1 || (place % shares >= begin && place % shares < end);
    });
  });
}

}  // namespace

void add_index_kernels(KernelTable& table) {
  table[Op::check_indices] = check_indices;
  table[Op::take] = take;
  table[Op::put] = put;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
