// Runs a fused group, with the loops and kernels that its ops have on their own.
#pragma once

#include <vector>

#include "args/reduce.h"
#include "backends/cpu/kernels/map.h"
#include "fusion/cpu_program.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// One thread's part of the work.
class Chain {
 public:
  // The most that `compute` gives at once, and how many of its results can be held.
  static constexpr int64_t max_computed = 4096;
  static constexpr int64_t computed_places = 8;

  explicit Chain(Bindings bindings);

  // Elements, or whole rows if it has stages.
  void run(int64_t begin, int64_t end);
  // Some of a reduction's input. The places lie `max_computed` elements apart.
  Line compute(int64_t first, int64_t count, int64_t place);
  // The ops after a product, on some of its results.
  void follow(int64_t first, int64_t count, const Line& results);

 private:
  using Node = fusion::Node;

  struct Range {
    int64_t first;
    int64_t count;
  };

  // What is worked out once for a node.
  struct Step {
    Loop loop;
    MapLines lines;     // with the dtypes that the loop takes them for
    bool takes_floats;  // so that it may need no staging
    bool streams;
    int64_t gathered;  // of a load that repeats one run: the column from which its room has it
  };

  // The next block of a large input.
  struct Ahead {
    const Node* load;
    const std::byte* data;
    int64_t bytes;  // of each share
  };

  void prepare(size_t index);
  [[nodiscard]] Range next_block(int64_t first, int64_t end) const;
  // With `staged`, it stops once a reduction's input is there, or takes a product's results from
  // it.
  void run_block(Range elements, const Line* staged = nullptr);
  void run_map_node(size_t index, const Line& target, int64_t count);
  void run_loop(const Node& node, Step& step, const Line& target, int64_t count) const;
  void run_stage(size_t index, const Line& target, int64_t rows);
  void foresee(Range elements);
  void prefetch();

  [[nodiscard]] Line room_of(size_t index) const;
  [[nodiscard]] bool can_stream(size_t index) const;
  [[nodiscard]] Line target_of(size_t index, Range range) const;
  [[nodiscard]] std::optional<Line> within_one_run(const Node& node, Range range) const;
  Line load(size_t index, Range range);
  void store(size_t index, Range range);
  void move_runs(const Node& node, Range range, Line packed) const;

  Bindings bindings_;
  const fusion::CpuProgram& program_;
  int64_t block_;
  int64_t room_bytes_;
  std::byte* rooms_;
  std::vector<Line> values_;
  std::vector<Step> steps_;
  std::array<Ahead, fusion::max_operands> upcoming_;
  size_t upcoming_count_ = 0;
  int64_t streamed_copies_ = 0;  // stores that stream from a room
  ReduceArgs reduction_;
  NormalizeArgs norm_;
};

void run_chain(Bindings bindings);

}  // namespace tinsmith::cpu::TINSMITH_ISA
