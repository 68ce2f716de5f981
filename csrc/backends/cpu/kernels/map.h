// Brings operands of any dtypes and strides to the loops of loops.h.
#pragma once

#include "args/map.h"
#include "backends/cpu/kernels/loops.h"

namespace tinsmith::cpu::TINSMITH_ISA {

struct Loop {
  LoopFunction function;
  size_t arity;
  DType first, others;  // the inputs' compute dtypes
  bool is_float_loop = false;
  bool is_costly = false;  // it is bound by arithmetic, which streaming would only hold up

  [[nodiscard]] DType reads(size_t operand) const { return operand == 1 ? first : others; }
  [[nodiscard]] bool can_stream_to(const Line& line) const {
    return is_float_loop || !is_converted(line.dtype);
  }
};

// From the compute type of one dtype to that of another.
LoopFunction cast_loop(DType to, DType from);

// The line's values, contiguous and in a compute dtype: where they lie, or else in `scratch`.
// `count` is at most a block.
using Block = std::array<uint64_t, block_length>;
Line read_as(DType dtype, const Line& line, int64_t count, Block& scratch);

using MapWalk = decltype(MapArgs::walk);
// The output and the inputs, each along the walk's innermost axis from offset 0.
using MapLines = std::array<Line, 1 + map_inputs>;
MapLines map_lines(Bindings bindings);

// The loop of an element-wise op or a cast, whose functor takes the compute type of `dtype`. It may
// take the lines for other dtypes of their widths.
using LoopChoice = Loop (*)(DType dtype, MapLines& lines);
LoopChoice loop_choice(Op op);
Loop choose_cast(DType dtype, MapLines& lines);

// On the calling thread. The lines are used up.
void run_loop_on(const Loop& loop, MapLines& lines, int64_t count);

// The walk over the starts of its runs.
MapWalk walk_of_runs(const MapWalk& walk);

// The lines are the bindings', maybe taken for other dtypes of their widths. They are used up.
void run_map(Bindings bindings, MapLines& lines, const Loop& loop);

// Runs shorter than this are moved many at a time.
inline constexpr int64_t min_direct_run = 32;

// Copies, with no cast, between layouts whose fastest axes are too short to transpose. Does
// nothing, and returns false, where a walk in the output's order is as good.
bool try_permute(Bindings bindings);

}  // namespace tinsmith::cpu::TINSMITH_ISA
