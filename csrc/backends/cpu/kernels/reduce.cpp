#include "args/reduce.h"

#include <vector>

#include "backends/cpu/kernels/families.h"
#include "backends/cpu/kernels/reducers.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// With fewer tasks than this, the reduced range is cut too. The cut follows from the shape alone,
// so the bits don't depend on the threads.
constexpr int64_t wanted_tasks = 64;
constexpr int64_t min_columns = 8;
constexpr int64_t min_row_length = 16;

// The neighbouring outputs of one task, and its part of what they reduce.
struct Piece {
  Line in;  // along the reduced axis, or along the outputs if by columns
  int64_t outputs;
  int64_t begin;
  int64_t end;
};

// One reduction on one type, so that the plan around it need not be compiled for each.
struct Functions {
  size_t state_size;
  void (*by_rows)(const ReduceArgs& args, const Piece& piece, void* states);
  void (*by_columns)(const ReduceArgs& args, const Piece& piece, void* states);
  // Merges `parts` arrays of `count` states that lie `pitch` states apart, and writes the results.
  void (*finish)(const ReduceArgs& args, const void* states, int64_t count, int64_t parts,
                 int64_t pitch, const Line& out);
};

template <typename Reducer, typename T>
struct Steps {
  using State = typename Reducer::State;

  static void by_rows(const ReduceArgs& args, const Piece& piece, void* states) {
    std::array<T, block_length> scratch;
    const int64_t step = args.reduced.axes[0].strides[1];
    for (int64_t output = 0; output < piece.outputs; ++output) {
      const Line row = piece.in.moved(output * args.kept.axes[0].strides[0]);
      State state = Reducer::identity();
      for_each_run(args.reduced, piece.begin, piece.end, block_length,
                   [&](const Offsets<2>& at, int64_t count) {
                     state = Reducer::merge(
                         state, Reducer::of_run(read_line(row.moved(at[0]), count, scratch.data()),
                                                count, at[1], step));
                   });
      static_cast<State*>(states)[output] = state;
    }
  }

  static void by_columns(const ReduceArgs& args, const Piece& piece, void* states) {
    std::array<T, block_length> scratch;
    typename Reducer::Columns columns;
    columns.reset(piece.outputs);
    for_each_run(args.reduced, piece.begin, piece.end, 1, [&](const Offsets<2>& at, int64_t) {
      columns.add(read_line(piece.in.moved(at[0]), piece.outputs, scratch.data()), piece.outputs,
                  at[1]);
    });
    for (int64_t output = 0; output < piece.outputs; ++output)
      static_cast<State*>(states)[output] = columns.at(output);
  }

  static void finish(const ReduceArgs& args, const void* states, int64_t count, int64_t parts,
                     int64_t pitch, const Line& out) {
    std::array<typename Reducer::Result, block_length> results;
    for (int64_t output = 0; output < count; ++output) {
      const State* own = static_cast<const State*>(states) + output;
      State state = own[0];
      for (int64_t part = 1; part < parts; ++part) state = Reducer::merge(state, own[part * pitch]);
      results.data()[output] = Reducer::result(state, args.reduced.count);
    }
    write_from(results.data(), out, count);
  }

  static constexpr Functions functions = {sizeof(State), by_rows, by_columns, finish};
};

bool goes_by_columns(const ReduceArgs& args) {
  const Axis<2>& kept = args.kept.axes[0];
  const Axis<2>& reduced = args.reduced.axes[0];
  return kept.size.value >= min_columns &&
         (std::abs(kept.strides[0]) < std::abs(reduced.strides[0]) ||
          reduced.size.value < min_row_length);
}

void run_reduction(Bindings bindings, const Functions& functions) {
  const auto& args = bindings.back().as<ReduceArgs>();
  const Axis<2>& kept = args.kept.axes[0];
  const int64_t length = args.reduced.count;
  const bool by_columns = goes_by_columns(args);
  const Line in = line_of(bindings[1], (by_columns ? kept : args.reduced.axes[0]).strides[0]);
  const Line out = line_of(bindings[0], kept.strides[1]);

  const int64_t width = std::clamp<int64_t>(by_columns ? block_length : min_parallel_work / length,
                                            1, std::min(block_length, kept.size.value));
  const int64_t blocks_per_run = ceil_div(kept.size.value, width);
  const int64_t blocks = args.kept.count / kept.size.value * blocks_per_run;
  const int64_t most_parts =
      std::min(wanted_tasks / blocks, length / ceil_div(min_parallel_work, width));
  const int64_t part_length = ceil_div(length, std::max<int64_t>(most_parts, 1));
  const int64_t parts = ceil_div(length, part_length);
  const size_t task_bytes = static_cast<size_t>(width) * functions.state_size;
  std::vector<std::byte> partials(parts > 1 ? static_cast<size_t>(blocks * parts) * task_bytes : 0);

  const auto outputs_of = [&](int64_t block) {
    return std::min(width, kept.size.value - block % blocks_per_run * width);
  };
  const auto start_of = [&](int64_t block, size_t operand) {
    return locate(args.kept, block / blocks_per_run, 1)[operand] +
           block % blocks_per_run * width * kept.strides[operand];
  };
  const auto finish = [&](int64_t block, const std::byte* states) {
    functions.finish(args, states, outputs_of(block), parts, width, out.moved(start_of(block, 1)));
  };
  parallel_for(blocks * parts, width * part_length, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t block = task / parts;
      const int64_t first = task % parts * part_length;
      std::byte* states = parts > 1 ? &partials[static_cast<size_t>(task) * task_bytes]
                                    : thread_scratch(task_bytes);
      const Piece piece = {in.moved(start_of(block, 0)), outputs_of(block), first,
                           std::min(first + part_length, length)};
      (by_columns ? functions.by_columns : functions.by_rows)(args, piece, states);
      if (parts == 1) finish(block, states);
    }
  });
  for (int64_t block = 0; parts > 1 && block < blocks; ++block)
    finish(block, &partials[static_cast<size_t>(block * parts) * task_bytes]);
}

template <template <typename> class Reducer>
void reduce(Bindings bindings) {
  run_reduction(bindings, with_compute_type(bindings[1].dtype, []<typename T>(Tag<T>) {
                  return Steps<Reducer<T>, T>::functions;
                }));
}

}  // namespace

void add_reduce_kernels(KernelTable& table) {
  table[Op::sum] = reduce<Sum>;
  table[Op::prod] = reduce<Prod>;
  table[Op::mean] = reduce<Mean>;
  table[Op::min] = reduce<Min>;
  table[Op::max] = reduce<Max>;
  table[Op::argmin] = reduce<ArgMin>;
  table[Op::argmax] = reduce<ArgMax>;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
