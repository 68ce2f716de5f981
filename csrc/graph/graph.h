// Recording a function's ops, and running them again on other tensors.
#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "core/streams/program.h"
#include "core/streams/recorder.h"
#include "core/tensor/tensor.h"
#include "graph/address_set.h"

namespace tinsmith {

// Any thread may replay a graph, and several may at once.
class Graph {
 public:
  using Tensors = std::vector<Tensor>;
  using Arguments = std::span<const Tensor* const>;

  // Whether replays will have the examples' very strides.
  enum class Layouts : bool { may_differ, same };

  // Calls `function` once, on tensors that are like the examples but have no values. If it seems to
  // have kept one, `collect_garbage` is called before the capture is refused.
  Graph(Arguments examples, const std::function<Tensors(const Tensors&)>& function,
        Layouts layouts = Layouts::may_differ, void (*collect_garbage)() = nullptr);
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Tensors replay(Arguments arguments);

  [[nodiscard]] int64_t arena_bytes() const { return arena_bytes_; }
  [[nodiscard]] int64_t launches() const { return std::ssize(program_.steps); }
  [[nodiscard]] const std::vector<Step>& steps() const { return program_.steps; }
  [[nodiscard]] size_t result_count() const { return results_.size(); }
  // Null if it has no arguments and runs nothing.
  [[nodiscard]] Device* device() const { return device_; }
  // Which argument a result is, if it is one as a whole.
  [[nodiscard]] std::optional<size_t> argument_returned(size_t result) const;
  // Whether a tensor that the function closed over is now held by graphs alone.
  [[nodiscard]] bool outlives_a_tensor() const;

 private:
  class Run;

  // The regions are the arguments, then the results' own buffers, then the arena.
  struct Result {
    Tensor view;
    int region = Step::fixed;
  };

  // Memory that a replay reaches from outside: an argument, or a buffer that the function closed
  // over.
  struct Outside {
    int argument = Step::fixed;
    const Buffer* buffer = nullptr;
    auto operator<=>(const Outside&) const = default;
  };

  // What a parameter's strides settled in the function.
  struct Choices {
    std::vector<LayoutChoice> made;
    // A later write, or a returned copy, would tell a view from a copy.
    bool are_visible = false;
  };

  void refuse_kept_tensors(const Recorder& recorder, const Tensors& results,
                           void (*collect_garbage)()) const;
  void find_choices(Recorder& recorder, const Tensors& results);
  void assign_regions(const Tensors& results);
  void place_steps();
  [[nodiscard]] Flow trace_flow() const;
  void find_hazards();
  void count_references();
  // Of an intermediate, it is the arena's.
  [[nodiscard]] int region_of(const Buffer* buffer) const;
  [[nodiscard]] int arena_region() const {
    return static_cast<int>(parameters_.size() + result_buffers_.size());
  }

  Device* device_ = nullptr;
  // A replay runs the fused program, unless memory that it writes overlaps other memory, or it is
  // inside a capture. Then it runs the tasks.
  Program program_;
  std::vector<Task> tasks_;
  std::unordered_map<const Buffer*, int> regions_;  // of placeholders, apart from intermediates
  Tensors parameters_;
  std::vector<Choices> choices_;  // for each parameter
  std::vector<Result> results_;
  std::vector<BufferRef> result_buffers_;  // placeholders
  std::set<Outside> written_;
  AddressSet fixed_used_;
  AddressSet fixed_written_;
  std::unordered_map<Buffer*, int> own_references_;  // to fixed buffers
  std::vector<const Buffer*> closed_over_;
  // An op wrote one and used the other, and its plan took them to lie apart.
  std::set<std::pair<Outside, Outside>> hazards_;
  int64_t arena_bytes_ = 0;
  BufferRef arena_;
  std::atomic<bool> arena_is_taken_ = false;
};

}  // namespace tinsmith
