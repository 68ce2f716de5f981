#include "fusion/cpu_program.h"

#include "dispatch/launch.h"
#include "fusion/forms.h"
#include "ops/normalize.h"

namespace tinsmith::fusion {
namespace {

Walk<1> walk_over(const Tensor& view) {
  Walk<1> walk = {view.size(), view.rank(), {view.origin()}, {}};
  for (int axis = 0; axis < view.rank(); ++axis)
    walk.axes[axis] = {{view.shape.back(axis + 1), 0, 0}, {view.strides.back(axis + 1)}};
  return walk;
}

// The last node that reads each. Stores come after all the rest.
std::vector<size_t> find_readers(const Group& group, CpuProgram& program) {
  std::vector<size_t> last_readers(group.nodes.size());
  for (size_t index = 0; index < group.nodes.size(); ++index) {
    const Node& node = group.nodes[index];
    for (const int input : node.inputs) {
      if (input == Node::none) continue;
      const auto at = static_cast<size_t>(input);
      last_readers[at] = std::max(last_readers[at], node.is(Node::Kind::store) ? max_nodes : index);
      ++program.places[at].readers;
      program.places[at].feeds_stage |= node.is(Node::Kind::stage);
    }
  }
  return last_readers;
}

// A value may go straight to memory unless a later node needs what was there.
void find_stores(const Group& group, const std::vector<size_t>& last_readers, CpuProgram& program) {
  for (size_t index = 0; index < group.nodes.size(); ++index) {
    const Node& store = group.nodes[index];
    if (!store.is(Node::Kind::store)) continue;
    const auto value = static_cast<size_t>(store.inputs[0]);
    bool is_still_read = false;
    for (size_t load = 0; load < group.nodes.size(); ++load) {
      if (!group.nodes[load].is(Node::Kind::load) ||
          !may_overlap(group.operand_of(group.nodes[load]), group.operand_of(store)))
        continue;
      program.places[index].is_read_too = true;
      is_still_read = is_still_read || last_readers[load] > value;
    }
    if (!is_still_read) program.places[value].store = static_cast<int>(index);
  }
}

// The rooms of loads and of rows' values are never shared, since the kernel points at them later.
void find_rooms(const Group& group, const std::vector<size_t>& last_readers, CpuProgram& program) {
  const auto shares_room = [](const Node& node) {
    return !node.is(Node::Kind::load) && node.level == Level::element;
  };
  std::vector<int> vacant;
  for (size_t index = 0; index < group.nodes.size(); ++index) {
    const Node& node = group.nodes[index];
    if (node.is(Node::Kind::scalar) || node.is(Node::Kind::store)) continue;
    // A loop works in place only between elements of one size.
    const auto vacate = [&](bool in_place) {
      for (size_t input = 0; input < index; ++input) {
        const Node& earlier = group.nodes[input];
        if (last_readers[input] == index && shares_room(earlier) &&
            program.places[input].room != Node::none &&
            (size_of(earlier.dtype) == size_of(node.dtype)) == in_place)
          vacant.push_back(program.places[input].room);
      }
    };
    vacate(true);
    if (shares_room(node) && !vacant.empty()) {
      program.places[index].room = vacant.back();
      vacant.pop_back();
    } else {
      program.places[index].room = program.rooms++;
    }
    vacate(false);
  }
}

}  // namespace

CpuProgram write_cpu_program(const Group& group) {
  CpuProgram program{};
  program.count = group.count;
  program.row_length = goes_row_by_row(group) ? group.row_length : 0;
  program.size = group.nodes.size();
  program.maps = static_cast<size_t>(group.count_of(Node::Kind::map));
  std::ranges::copy(group.nodes, program.nodes.begin());
  for (Node& node : program.nodes) {
    node.task = nullptr;
    if (!node.is(Node::Kind::scalar))
      program.itemsize = std::max(program.itemsize, size_of(node.dtype));
  }
  std::ranges::transform(group.operands, program.walks.begin(), walk_over);
  if (group.form == Group::Form::normalize) program.norm = args_of_normalization(*group.task);
  const std::vector<size_t> last_readers = find_readers(group, program);
  find_stores(group, last_readers, program);
  find_rooms(group, last_readers, program);
  return program;
}

}  // namespace tinsmith::fusion
