#include "backends/cpu/kernels/chain.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

using fusion::CpuProgram, fusion::Level;

// A few rooms and the next block's inputs must fit in the first-level cache.
constexpr int64_t chain_block = 1024;
constexpr int64_t rows_block = 4096;
constexpr int64_t streamed_piece = 256;
constexpr int64_t min_long_run = 512;
constexpr int64_t min_foreseen_bytes = int64_t{256} << 10;

int64_t block_of(const CpuProgram& program) {
  const int64_t length = program.row_length;
  return length == 0 ? chain_block : std::max<int64_t>(rows_block / length, 1) * length;
}

// Other runs are gathered, which costs less than a ragged end in every loop.
bool ends_blocks(int64_t run) {
  return run >= (run % group_length == 0 ? min_long_run : 16 * chain_block);
}

Binding binding_of(const Line& line) { return {.dtype = line.dtype, .bytes = {line.data, 1}}; }

Kernel kernel_of(Op op) {
  static KernelTable table = kernel_table();
  return table[op];
}

}  // namespace

Chain::Chain(Bindings bindings)
    : bindings_(bindings),
      program_(bindings.back().as<CpuProgram>()),
      block_(block_of(program_)),
      // Padded, so that the rooms don't fall in the same cache sets.
      room_bytes_(round_up(block_ * program_.itemsize, cache_line) + 5 * cache_line),
      rooms_(thread_scratch(
          static_cast<size_t>(program_.rooms * room_bytes_ + computed_places * max_computed * 8),
          Layer::chain)),
      values_(program_.size),
      steps_(program_.size) {
  for (size_t index = 0; index < program_.size; ++index) prepare(index);
  const int64_t length = program_.row_length;
  if (length == 0) return;
  reduction_.kept.rank = reduction_.reduced.rank = 1;
  reduction_.kept.origins[0] = reduction_.kept.origins[1] = 0;
  reduction_.reduced.origins[0] = reduction_.reduced.origins[1] = 0;
  reduction_.kept.axes[0] = {{}, {length, 1}};
  reduction_.reduced.axes[0] = {{length, 0, 0}, {1, 1}};
  reduction_.reduced.count = length;
  norm_ = program_.norm;
}

void Chain::prepare(size_t index) {
  const Node& node = program_.nodes[index];
  Step& step = steps_[index];
  step.gathered = -1;
  step.streams = false;
  if (node.is(Node::Kind::scalar)) {
    // The CPUs that we run on are little-endian, so a narrow value comes first in its bits.
    values_[index] = {reinterpret_cast<std::byte*>(const_cast<uint64_t*>(&node.bits)), 0,
                      node.dtype};
  } else if (node.is(Node::Kind::map)) {
    MapLines& lines = step.lines = {};
    lines[0].dtype = node.dtype;
    for (size_t i = 0; i < map_inputs && node.inputs[i] != Node::none; ++i)
      lines[1 + i].dtype = program_.nodes[static_cast<size_t>(node.inputs[i])].dtype;
    const bool only_moves = node.op == Op::copy && lines[1].dtype == node.dtype;
    step.loop = only_moves ? Loop{} : loop_choice(node.op)(node.operand_dtype, lines);
    step.takes_floats =
        step.loop.is_float_loop &&
        std::ranges::all_of(std::span(lines).subspan(1, step.loop.arity), [](const Line& line) {
          return compute_dtype(line.dtype) == DType::float32;
        });
  } else if (node.operand != Node::none) {
    const Binding& binding = bindings_[static_cast<size_t>(node.operand)];
    const Axis<1>& run = program_.walks[static_cast<size_t>(node.operand)].axes[0];
    if (run.strides[0] != 1 || run.size.value < min_long_run || node.level == Level::row) return;
    if (node.is(Node::Kind::store) && !program_.places[index].is_read_too) {
      step.streams = binding.traffic >= min_streamed_bytes;
      streamed_copies_ += step.streams && !can_stream(static_cast<size_t>(node.inputs[0])) ? 1 : 0;
    } else if (node.is(Node::Kind::load) && binding.traffic >= min_foreseen_bytes) {
      upcoming_[upcoming_count_++].load = &node;
    }
  }
}

void Chain::run(int64_t begin, int64_t end) {
  while (begin < end) {
    const Range block = next_block(begin, end);
    run_block(block);
    begin += block.count;
  }
}

Line Chain::compute(int64_t first, int64_t count, int64_t place) {
  const Node& stage = *std::ranges::find(program_.nodes, Node::Kind::stage, &Node::kind);
  const Line values = contiguous_line(rooms_ + program_.rooms * room_bytes_,
                                      program_.nodes[static_cast<size_t>(stage.inputs[0])].dtype)
                          .from(place * max_computed);
  follow(first, count, values);
  return values;
}

void Chain::follow(int64_t first, int64_t count, const Line& results) {
  for (int64_t done = 0; done < count;) {
    const Range block = next_block(first + done, first + count);
    const Line staged = results.from(done);
    run_block(block, &staged);
    done += block.count;
  }
}

Chain::Range Chain::next_block(int64_t first, int64_t end) const {
  int64_t count = std::min(block_, end - first);
  for (size_t operand = 0; program_.row_length == 0 && operand + 3 < bindings_.size(); ++operand) {
    const Walk<1>& walk = program_.walks[operand];
    const int64_t run = walk.axes[0].size.value;
    if (walk.rank > 1 && ends_blocks(run)) count = std::min(count, run - first % run);
  }
  return {first, count};
}

void Chain::run_block(Range elements, const Line* staged) {
  const int64_t length = std::max<int64_t>(program_.row_length, 1);
  const Range rows =
      length > 1 ? Range{elements.first / length, elements.count / length} : elements;
  foresee({elements.first + elements.count, elements.count});
  for (size_t index = 0; index < program_.size; ++index) {
    const Node& node = program_.nodes[index];
    const Range range = node.level == Level::row ? rows : elements;
    if (node.is(Node::Kind::load)) {
      values_[index] = load(index, range);
    } else if (node.is(Node::Kind::map)) {
      prefetch();
      const bool is_asked = staged != nullptr && program_.places[index].feeds_stage;
      run_map_node(index, is_asked ? *staged : target_of(index, range), range.count);
    } else if (node.is(Node::Kind::stage) && node.inputs[0] == Node::none) {
      values_[index] = *staged;
    } else if (node.is(Node::Kind::stage)) {
      const Line& input = values_[static_cast<size_t>(node.inputs[0])];
      if (staged == nullptr) {
        run_stage(index, target_of(index, range), rows.count);
        continue;
      }
      if (input.data != staged->data) move_elements(*staged, input, elements.count);
      return;
    }
  }
  for (size_t index = 0; index < program_.size; ++index) {
    const Node& node = program_.nodes[index];
    if (node.is(Node::Kind::store)) store(index, node.level == Level::row ? rows : elements);
  }
}

void Chain::run_loop(const Node& node, Step& step, const Line& target, int64_t count) const {
  MapLines& lines = step.lines;
  lines[0].data = target.data;
  lines[0].stride = 1;
  lines[0].streams = target.streams && step.loop.can_stream_to(lines[0]);
  bool is_ready = step.takes_floats && count % group_length == 0 &&
                  (!lines[0].streams || bytes_to_cache_line(target.data) == 0);
  for (size_t i = 0; i < map_inputs && i < step.loop.arity; ++i) {
    const Line& input = values_[static_cast<size_t>(node.inputs[i])];
    lines[1 + i].data = input.data;
    lines[1 + i].stride = input.stride;
    is_ready =
        is_ready && (input.stride == 1 || (input.stride == 0 && input.dtype == DType::float32));
  }
  is_ready ? step.loop.function(lines.data(), count) : run_loop_on(step.loop, lines, count);
}

void Chain::run_map_node(size_t index, const Line& target, int64_t count) {
  const Node& node = program_.nodes[index];
  values_[index] = target;
  if (steps_[index].loop.function != nullptr) return run_loop(node, steps_[index], target, count);
  const Node& input = program_.nodes[static_cast<size_t>(node.inputs[0])];
  const Line& source = values_[static_cast<size_t>(node.inputs[0])];
  const bool is_scalar = input.is(Node::Kind::scalar);
  if (!is_scalar && input.level == node.level) {
    if (source.data != target.data) move_elements(target, source, count);
    return;
  }
  const Line repeated = {source.data, 0, source.dtype};
  const int64_t length = is_scalar ? count : program_.row_length;
  if (count > length) {
    values_[index] = program_.places[index].feeds_stage ? target : room_of(index);
    move_rows({values_[index], length, count / length, length},
              {repeated, source.stride, count / length, length});
  } else if (program_.places[index].feeds_stage) {
    move_elements(target, repeated, count);
  } else {
    values_[index] = repeated;
  }
}

void Chain::run_stage(size_t index, const Line& target, int64_t rows) {
  const Node& node = program_.nodes[index];
  const Binding out = binding_of(values_[index] = target);
  const Binding in = binding_of(values_[static_cast<size_t>(node.inputs[0])]);
  if (node.level == Level::row) {
    reduction_.kept.count = reduction_.kept.axes[0].size.value = rows;
    return kernel_of(node.op)(std::array{out, in, by_value(reduction_)});
  }
  norm_.rows.count = norm_.rows.axes[0].size.value = rows;
  const Bindings affine = bindings_.last(3);
  kernel_of(node.op)(std::array{out, in, affine[0], affine[1], by_value(norm_)});
}

void Chain::foresee(Range elements) {
  const bool is_inside = elements.first + elements.count <= program_.count && program_.maps > 0;
  const int64_t shares = static_cast<int64_t>(program_.maps) +
                         streamed_copies_ * ceil_div(elements.count, streamed_piece);
  for (Ahead& ahead : std::span(upcoming_).first(upcoming_count_)) {
    ahead.bytes = 0;
    if (!is_inside) continue;
    ahead.data = within_one_run(*ahead.load, {elements.first, 0}).value_or(Line{}).data;
    ahead.bytes = ceil_div(elements.count * size_of(ahead.load->dtype), shares);
  }
}

// Each map, and each piece that a store streams, asks for its share of the next block. So memory is
// being read all the while.
void Chain::prefetch() {
  for (Ahead& ahead : std::span(upcoming_).first(upcoming_count_)) {
    for (int64_t byte = 0; byte < ahead.bytes; byte += cache_line)
      __builtin_prefetch(ahead.data + byte);
    ahead.data += ahead.bytes;
  }
}

Line Chain::room_of(size_t index) const {
  return contiguous_line(rooms_ + program_.places[index].room * room_bytes_,
                         program_.nodes[index].dtype);
}

// What is streamed can't be read back quickly.
bool Chain::can_stream(size_t index) const {
  return program_.places[index].readers <= 1 && program_.nodes[index].is(Node::Kind::map);
}

Line Chain::target_of(size_t index, Range range) const {
  const CpuProgram::Place& place = program_.places[index];
  if (place.store == Node::none) return room_of(index);
  const auto store = static_cast<size_t>(place.store);
  const bool streams = steps_[store].streams;
  if (streams && !can_stream(index)) return room_of(index);
  const std::optional<Line> line = within_one_run(program_.nodes[store], range);
  return line && line->stride == 1 ? Line{line->data, 1, line->dtype, streams} : room_of(index);
}

std::optional<Line> Chain::within_one_run(const Node& node, Range range) const {
  const auto operand = static_cast<size_t>(node.operand);
  const Walk<1>& walk = program_.walks[operand];
  const Line line = line_of(bindings_[operand], walk.axes[0].strides[0]);
  if (walk.rank == 1) return line.moved(walk.origins[0]).from(range.first);
  const int64_t run = walk.axes[0].size.value;
  if (range.first % run + range.count > run) return std::nullopt;
  return line.moved(locate(walk, range.first)[0]);
}

Line Chain::load(size_t index, Range range) {
  const Node& node = program_.nodes[index];
  if (const std::optional<Line> line = within_one_run(node, range)) return *line;
  const Walk<1>& walk = program_.walks[static_cast<size_t>(node.operand)];
  const bool repeats_one_run = walk.rank == 2 && walk.axes[1].strides[0] == 0;
  const int64_t column = range.first % walk.axes[0].size.value;
  int64_t& gathered = steps_[index].gathered;
  if (gathered != column) move_runs(node, range, room_of(index));
  gathered = repeats_one_run && range.count == block_ ? column : -1;
  return room_of(index);
}

void Chain::store(size_t index, Range range) {
  const Node& node = program_.nodes[index];
  const Line& values = values_[static_cast<size_t>(node.inputs[0])];
  std::optional<Line> line = within_one_run(node, range);
  if (!line) return move_runs(node, range, values);
  line->streams = steps_[index].streams;
  if (line->data == values.data) return;
  if (!line->streams) return move_elements(*line, values, range.count);
  const bool asks = !can_stream(static_cast<size_t>(node.inputs[0]));
  for (int64_t done = 0; done < range.count;) {
    const Line target = line->from(done);
    const int64_t length = length_to_cache_line(target, streamed_piece, range.count - done);
    if (asks) prefetch();
    move_elements(target, values.from(done), length);
    done += length;
  }
}

// Gathers a load's runs into `packed`, or scatters a store's from it.
void Chain::move_runs(const Node& node, Range range, Line packed) const {
  const auto operand = static_cast<size_t>(node.operand);
  const Walk<1>& walk = program_.walks[operand];
  const Line memory = line_of(bindings_[operand], walk.axes[0].strides[0]);
  const int64_t run = walk.axes[0].size.value;
  for (int64_t done = 0; done < range.count;) {
    const int64_t place = range.first + done;
    const int64_t length = std::min(run - place % run, range.count - done);
    const int64_t neighbours = walk.axes[1].size.value;
    const int64_t runs =
        length < run ? 1
                     : std::min((range.count - done) / run, neighbours - place / run % neighbours);
    const Rows spread = {memory.moved(locate(walk, place)[0]), walk.axes[1].strides[0], runs,
                         length};
    const Rows dense = {packed.from(done), length * packed.stride, runs, length};
    const bool gathers = node.is(Node::Kind::load);
    if (runs > 1) {
      move_rows(gathers ? dense : spread, gathers ? spread : dense);
    } else {
      move_elements((gathers ? dense : spread).first, (gathers ? spread : dense).first, length);
    }
    done += runs * length;
  }
}

void run_chain(Bindings bindings) {
  const auto& program = bindings.back().as<CpuProgram>();
  const int64_t block = block_of(program);
  const int64_t blocks = ceil_div(program.count, block);
  const auto run = [&](int64_t begin, int64_t end) {
    Chain(bindings).run(begin * block, std::min(end * block, program.count));
  };
  // One long row leaves the threads to its stage.
  if (blocks == 1) return run(0, 1);
  parallel_for(blocks, block * static_cast<int64_t>(1 + program.maps / 2), run);
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
