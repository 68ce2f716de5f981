#pragma once

#include <memory>
#include <vector>

#include "core/streams/command.h"

namespace tinsmith {

// Where one of a program's regions lies during a run.
struct Place {
  Buffer* buffer = nullptr;
  int64_t offset = 0;

  [[nodiscard]] uintptr_t address() const {
    return buffer->memory.address + static_cast<uintptr_t>(offset);
  }
};

using Places = std::span<const Place>;

// A stored command. Each binding is fixed, or lies in a region that may move between runs.
class Step {
 public:
  static constexpr int fixed = -1;
  using Storage = std::vector<Binding>;

  // Copies what the command passes by value.
  Step(const Command& command, std::string ops);
  Step(Step&&) = default;
  Step& operator=(Step&&) = default;

  void move_to_region(size_t slot, int region, int64_t offset);
  // The command for these places. Its bindings are in `storage`.
  Command command(Places places, Storage& storage) const;

  [[nodiscard]] const Pipeline& pipeline() const { return *pipeline_; }
  [[nodiscard]] Bindings bindings() const { return bindings_; }
  // For each binding.
  [[nodiscard]] const std::vector<int>& regions() const { return regions_; }
  // Those that it is part of, joined by "+".
  [[nodiscard]] const std::string& ops() const { return ops_; }

 private:
  const Pipeline* pipeline_;
  Grid grid_;
  std::string ops_;
  std::vector<Binding> bindings_;
  std::vector<int> regions_;
  std::vector<std::vector<std::byte>> values_;
};

// What a program reads and writes of the memory that outlasts a run, for `IndexChecks`.
struct Flow {
  // A region, or else a fixed buffer.
  struct End {
    int region = Step::fixed;
    Buffer* buffer = nullptr;
  };
  struct Target : End {
    bool rests_on_a_check = false;  // one of the program's own
    int64_t replaced_bytes = 0;
  };

  std::vector<End> sources;
  std::vector<Target> targets;
  std::vector<int64_t> flag_offsets;
};

// A list of commands that a stream can run again and again.
struct Program {
  // What a back end makes of the steps, to run them faster. The stream's lock guards it.
  struct Prepared {
    Prepared() = default;
    Prepared(const Prepared&) = delete;
    Prepared& operator=(const Prepared&) = delete;
    virtual ~Prepared() = default;
  };

  // Fills in the two lists below, once the steps have their regions.
  void find_writes();

  std::vector<int> written_regions;
  std::vector<Buffer*> written_buffers;
  Flow flow;
  std::vector<Step> steps;
  std::vector<BufferRef> fixed_buffers;
  std::unique_ptr<Prepared> prepared;
};

}  // namespace tinsmith
