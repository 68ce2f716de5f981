#include "args/reduce.h"

#include <vector>

#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/kernels/reducers.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// With fewer tasks than this, the reduced range is cut too. The cut follows from the shape alone,
// so the bits don't depend on the threads.
constexpr int64_t wanted_tasks = 64;
constexpr int64_t min_columns = 8;
constexpr int64_t min_reduced_row = 16;
constexpr int64_t min_column_length = 32;

// A core gets more from memory through several distant streams than through one.
constexpr int streams = 4;
constexpr int64_t min_stream_length = 4096;
// Elements that are merged in float before the result joins the state.
constexpr int64_t run_length = 64 * lanes;
// Elements to a task: enough for its streams to be long.
constexpr int64_t task_size = 262144;

bool has_contiguous_rows(const ReduceArgs& args) {
  return args.reduced.rank == 1 && args.reduced.axes[0].strides[0] == 1;
}

// The neighbouring outputs of one task, and its part of what they reduce.
struct Piece {
  Line in;  // along the reduced axis, or along the outputs if by columns
  int64_t outputs;
  int64_t begin;
  int64_t end;
  bool is_by_columns = false;
  // Where a chain computes the input, which is then contiguous, and the offset of `in` there.
  Chain* chain = nullptr;
  int64_t start = 0;

  // Computed elements last until their place is used again.
  [[nodiscard]] Line at(int64_t offset, int64_t count, int64_t place = 0) const {
    return chain != nullptr ? chain->compute(start + offset, count, place) : in.moved(offset);
  }
};

static_assert(widest <= Chain::max_computed && block_length % run_length == 0);

// One reduction on one type, so that the plan around it need not be compiled for each.
struct Functions {
  size_t state_size;
  bool reads_in_place;  // whether contiguous rows of any length are quick
  void (*reduce)(const ReduceArgs& args, const Piece& piece, void* states);
  // Merges `parts` arrays of `count` states that lie `pitch` states apart, and writes the results.
  void (*finish)(const ReduceArgs& args, void* states, int64_t count, int64_t parts, int64_t pitch,
                 const Line& out);
};

template <typename Reducer, typename T>
struct Steps {
  using State = typename Reducer::State;
  using Columns = typename Reducer::Columns;

  // For floats that are merged in vectors, whatever their positions.
  static constexpr bool is_plain =
      std::is_same_v<T, float> && requires { Reducer::merge(Floats{}, Floats{}); };

  // Merges into the states of ROWS contiguous rows, which lie `pitch` apart and are read together.
  template <int ROWS, typename Stored>
  [[gnu::always_inline]] static void merge_rows(State* states, int64_t state_pitch,
                                                const Stored* rows, int64_t pitch, int64_t length) {
    const Floats identity = splat(static_cast<float>(Reducer::identity()));
    for (int64_t first = 0; first < length; first += run_length) {
      const int64_t end = std::min(first + run_length, length);
      Floats even[ROWS];
      Floats odd[ROWS];
      for (int row = 0; row < ROWS; ++row) even[row] = odd[row] = identity;
      int64_t i = first;
      for (; i + 2 * lanes <= end; i += 2 * lanes) {
        for (int row = 0; row < ROWS; ++row) {
          even[row] = Reducer::merge(even[row], load(rows + row * pitch + i));
          odd[row] = Reducer::merge(odd[row], load(rows + row * pitch + i + lanes));
        }
      }
      if (i + lanes <= end) {
        for (int row = 0; row < ROWS; ++row)
          even[row] = Reducer::merge(even[row], load(rows + row * pitch + i));
        i += lanes;
      }
      for (int row = 0; row < ROWS && i < end; ++row)
        odd[row] = Reducer::merge(odd[row], load_some(rows + row * pitch + i, end - i, identity));
      for (int row = 0; row < ROWS; ++row) {
        const float merged = merge_lanes(Reducer::merge(even[row], odd[row]), Reducer::merge)[0];
        states[row * state_pitch] = Reducer::merge(states[row * state_pitch], State{merged});
      }
    }
  }

  // The same, for rows that start at an offset in the piece.
  template <int ROWS, typename Stored>
  static void merge_piece(const Piece& piece, State* states, int64_t state_pitch, int64_t offset,
                          int64_t pitch, int64_t length) {
    const int64_t most = piece.chain != nullptr ? block_length : length;
    for (int64_t first = 0; first < length; first += most) {
      const int64_t count = std::min(most, length - first);
      for (int row = 1; row < ROWS && piece.chain != nullptr; ++row)
        piece.chain->compute(piece.start + offset + row * pitch + first, count, row);
      merge_rows<ROWS>(states, state_pitch,
                       reinterpret_cast<const Stored*>(piece.at(offset + first, count).data),
                       piece.chain != nullptr ? Chain::max_computed : pitch, count);
    }
  }

  // A long row is read as several streams, and short ones in several stretches of rows.
  template <typename Stored>
  static void by_contiguous_rows(const Piece& piece, int64_t origin, int64_t pitch, State* states) {
    int64_t rows = origin + piece.begin;
    const int64_t length = piece.end - piece.begin;
    std::fill_n(states, piece.outputs, Reducer::identity());
    if (length < streams * min_stream_length) {
      const int64_t gap = piece.outputs / streams;
      for (int64_t row = 0; row < gap; ++row)
        merge_piece<streams, Stored>(piece, states + row, gap, rows + row * pitch, gap * pitch,
                                     length);
      for (int64_t row = gap * streams; row < piece.outputs; ++row)
        merge_piece<1, Stored>(piece, states + row, 0, rows + row * pitch, 0, length);
      return;
    }
    const int64_t gap = length / (streams * lanes) * lanes;
    for (int64_t row = 0; row < piece.outputs; ++row, rows += pitch) {
      merge_piece<streams, Stored>(piece, states + row, 0, rows, gap, gap);
      merge_piece<1, Stored>(piece, states + row, 0, rows + streams * gap, 0,
                             length - streams * gap);
    }
  }

  static void by_rows(const ReduceArgs& args, const Piece& piece, void* states) {
    if constexpr (is_plain) {
      if (has_contiguous_rows(args)) {
        return with_float_type(piece.in.dtype, [&]<typename Stored>(Tag<Stored>) {
          by_contiguous_rows<Stored>(piece, args.reduced.origins[0], args.kept.axes[0].strides[0],
                                     static_cast<State*>(states));
        });
      }
    }
    std::array<T, block_length> scratch;
    const int64_t step = args.reduced.axes[0].strides[1];
    for (int64_t output = 0; output < piece.outputs; ++output) {
      const int64_t row = output * args.kept.axes[0].strides[0];
      State state = Reducer::identity();
      for_each_run(args.reduced, piece.begin, piece.end, block_length,
                   [&](const Offsets<2>& at, int64_t count) {
                     state = Reducer::merge(
                         state, Reducer::of_run(
                                    read_line(piece.at(row + at[0], count), count, scratch.data()),
                                    count, at[1], step));
                   });
      static_cast<State*>(states)[output] = state;
    }
  }

  // Adds contiguous rows to the columns, several at a time, each from its own stretch of them.
  template <typename Stored, size_t... STRETCH>
  static void add_contiguous_rows(Columns& columns, const Piece& piece, int64_t rows, int64_t pitch,
                                  int64_t count, int64_t width, std::index_sequence<STRETCH...>) {
    constexpr int64_t together = sizeof...(STRETCH);
    alignas(cache_line) std::array<float, widest> merged;
    const auto merge_all = [](Floats first, auto... rest) {
      ((first = Reducer::merge(first, rest)), ...);
      return first;
    };
    const int64_t gap = count / together;
    for (int64_t row = 0; row < gap; ++row) {
      transform(
          merged.data(), width, merge_all,
          reinterpret_cast<const Stored*>(
              piece.at(rows + (row + int64_t{STRETCH} * gap) * pitch, width, STRETCH).data)...);
      columns.add(merged.data(), width, 0);
    }
    if constexpr (together > 1) {
      add_contiguous_rows<Stored>(columns, piece, rows + together * gap * pitch, pitch,
                                  count % together, width,
                                  std::make_index_sequence<together / 2>());
    }
  }

  static void by_columns(const ReduceArgs& args, const Piece& piece, void* states) {
    std::array<T, widest> scratch;
    Columns columns;
    int64_t begin = piece.begin;
    int64_t abreast = 1;
    if constexpr (is_plain) {
      if (args.reduced.rank == 1 && piece.in.stride == 1) {
        // Narrow rows that lie end to end are taken as one wide row.
        const int64_t pitch = args.reduced.axes[0].strides[0];
        const int64_t rows = piece.end - begin;
        if (pitch == piece.outputs)
          abreast = std::max<int64_t>(std::min(256 / pitch, rows / 64) / lanes * lanes, 1);
        columns.reset(abreast * piece.outputs);
        const int64_t first = args.reduced.origins[0] + begin * pitch;
        with_float_type(piece.in.dtype, [&]<typename Stored>(Tag<Stored>) {
          add_contiguous_rows<Stored>(columns, piece, first, abreast * pitch, rows / abreast,
                                      abreast * piece.outputs, std::make_index_sequence<8>());
        });
        begin += rows / abreast * abreast;
      }
    }
    if (begin == piece.begin) columns.reset(piece.outputs);
    for_each_run(args.reduced, begin, piece.end, 1, [&](const Offsets<2>& at, int64_t) {
      columns.add(read_line(piece.at(at[0], piece.outputs), piece.outputs, scratch.data()),
                  piece.outputs, at[1]);
    });
    auto* own = static_cast<State*>(states);
    for (int64_t output = 0; output < piece.outputs; ++output) own[output] = columns.at(output);
    for (int64_t row = 1; row < abreast; ++row) {
      for (int64_t output = 0; output < piece.outputs; ++output)
        own[output] = Reducer::merge(own[output], columns.at(row * piece.outputs + output));
    }
  }

  static void reduce(const ReduceArgs& args, const Piece& piece, void* states) {
    (piece.is_by_columns ? by_columns : by_rows)(args, piece, states);
    if constexpr (is_plain && std::is_same_v<State, double>) {
      auto* sums = static_cast<double*>(states);
      int64_t finite = 0;
      for (int64_t i = 0; i < piece.outputs; ++i) finite += std::abs(sums[i]) < HUGE_VAL ? 1 : 0;
      if (finite == piece.outputs) return;
      std::vector<double> wide(static_cast<size_t>(piece.outputs));
      Steps<WideSum, float>::reduce(args, piece, wide.data());
      for (int64_t i = 0; i < piece.outputs; ++i)
        sums[i] = std::isfinite(sums[i]) ? sums[i] : wide.data()[i];
    }
  }

  static void finish(const ReduceArgs& args, void* states, int64_t count, int64_t parts,
                     int64_t pitch, const Line& out) {
    auto* own = static_cast<State*>(states);
    for (int64_t part = 1; part < parts; ++part) {
      for (int64_t output = 0; output < count; ++output)
        own[output] = Reducer::merge(own[output], own[part * pitch + output]);
    }
    std::array<typename Reducer::Result, widest> results;
    const int64_t length = args.reduced.count;
    for (int64_t output = 0; output < count; ++output)
      results.data()[output] = Reducer::result(own[output], length);
    write_from(results.data(), out, count);
  }

  static constexpr Functions functions() {
    // A mean of floats is their sum until it is finished.
    using Adder = std::conditional_t<std::is_same_v<Reducer, Mean<float>>, Sum<float>, Reducer>;
    return {sizeof(State), is_plain, Steps<Adder, T>::reduce, finish};
  }
};

bool goes_by_columns(const ReduceArgs& args, const Functions& functions) {
  const Axis<2>& kept = args.kept.axes[0];
  const Axis<2>& reduced = args.reduced.axes[0];
  if (functions.reads_in_place) {
    if (has_contiguous_rows(args) && reduced.size.value >= lanes / 2) return false;
    if (args.reduced.rank == 1 && kept.strides[0] == 1 && reduced.strides[0] == kept.size.value)
      return true;
  }
  return kept.size.value >= min_columns &&
         (std::abs(kept.strides[0]) < std::abs(reduced.strides[0]) ||
          reduced.size.value < min_reduced_row);
}

// A chain's bindings may come before the arguments.
void run_reduction(Bindings bindings, const Functions& functions) {
  const auto& args = bindings.back().as<ReduceArgs>();
  const Axis<2>& kept = args.kept.axes[0];
  const int64_t length = args.reduced.count;
  const bool by_columns = goes_by_columns(args, functions);
  const Line in = line_of(bindings[1], (by_columns ? kept : args.reduced.axes[0]).strides[0]);
  const Line out = line_of(bindings[0], kept.strides[1]);

  const int64_t work =
      std::clamp<int64_t>(args.kept.count * length / wanted_tasks, min_parallel_work, task_size);
  // Over few rows, the states take more of the time than the rows, and should stay in the cache.
  const int64_t columns = length < min_column_length ? block_length / 2 : widest;
  const int64_t width = std::clamp<int64_t>(by_columns ? columns : work / length, 1,
                                            std::min(widest, kept.size.value));
  const int64_t blocks_per_run = ceil_div(kept.size.value, width);
  const int64_t blocks = args.kept.count / kept.size.value * blocks_per_run;
  // Wide tasks leave many states to merge, so they are fewer, and take many rows each.
  const int64_t most_parts =
      std::min(wanted_tasks / (blocks * ceil_div(width, block_length)),
               length / std::max<int64_t>(ceil_div(work, width), min_column_length));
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
  const auto finish = [&](int64_t block, std::byte* states) {
    functions.finish(args, states, outputs_of(block), parts, width, out.moved(start_of(block, 1)));
  };
  parallel_for(blocks * parts, width * part_length, [&](int64_t begin, int64_t end) {
    const std::unique_ptr<Chain> chain =
        bindings.size() > 3 ? std::make_unique<Chain>(bindings.subspan(2, bindings.size() - 3))
                            : nullptr;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t block = task / parts;
      const int64_t first = task % parts * part_length;
      std::byte* states = parts > 1 ? &partials[static_cast<size_t>(task) * task_bytes]
                                    : thread_scratch(task_bytes);
      const int64_t start = start_of(block, 0);
      const Piece piece = {in.moved(chain ? 0 : start),
                           outputs_of(block),
                           first,
                           std::min(first + part_length, length),
                           by_columns,
                           chain.get(),
                           start};
      functions.reduce(args, piece, states);
      if (parts == 1) finish(block, states);
    }
  });
  for (int64_t block = 0; parts > 1 && block < blocks; ++block)
    finish(block, &partials[static_cast<size_t>(block * parts) * task_bytes]);
}

template <template <typename> class Reducer>
void reduce(Bindings bindings) {
  run_reduction(bindings, with_compute_type(bindings[1].dtype, []<typename T>(Tag<T>) {
                  return Steps<Reducer<T>, T>::functions();
                }));
}

}  // namespace

void add_reduce_kernels(KernelTable& table) {
  table[Op::sum] = reduce<Sum>;
  table[Op::prod] = reduce<Prod>;
  table[Op::mean] = reduce<Mean>;
  table[Op::var] = [](Bindings bindings) {
    run_reduction(bindings, Steps<Variance, float>::functions());
  };
  table[Op::logsumexp] = [](Bindings bindings) {
    run_reduction(bindings, Steps<LogSumExp, float>::functions());
  };
  table[Op::min] = reduce<Min>;
  table[Op::max] = reduce<Max>;
  table[Op::argmin] = reduce<ArgMin>;
  table[Op::argmax] = reduce<ArgMax>;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
