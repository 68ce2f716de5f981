#include "fusion/needless.h"

#include <set>

namespace tinsmith::fusion {
namespace {

// Goes backwards through a program.
class Liveness {
 public:
  explicit Liveness(const Memories& memories) : memories_(memories) {}

  [[nodiscard]] bool is_needed(const Tensor& tensor) const {
    const Memory memory = memories_.of(tensor);
    return memories_.is_kept(memory) || read_later_.contains(memory);
  }

  // Whether it must run. If so, what it reads is needed before it.
  bool keeps(const std::vector<Access>& accesses, bool may_fail) {
    const auto has_effect = [&](Access access) {
      return access.use != Use::read && is_needed(*access.tensor);
    };
    if (!may_fail && std::ranges::none_of(accesses, has_effect)) return false;
    for (const auto [tensor, use] : accesses) {
      if (memories_.replaces(*tensor, use)) read_later_.erase(memories_.of(*tensor));
    }
    for (const auto [tensor, use] : accesses) {
      if (use != Use::write) read_later_.insert(memories_.of(*tensor));
    }
    return true;
  }

 private:
  const Memories& memories_;
  std::unordered_set<Memory> read_later_;
};

bool may_fail(const Task* task) {
  return task != nullptr && (task->checks_indices || task->kind == Task::Kind::command);
}

template <typename Item, typename Keeps>
void keep_backwards(std::vector<Item>& items, const Keeps& keeps) {
  std::vector<Item> kept;
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    if (keeps(*item)) kept.push_back(std::move(*item));
  }
  std::ranges::reverse(kept);
  items = std::move(kept);
}

class CopyDropper {
 public:
  CopyDropper(std::vector<Task>& tasks, const Memories& memories)
      : tasks_(tasks), memories_(memories) {
    for (size_t index = 0; index < tasks.size(); ++index) {
      if (tasks[index].kind == Task::Kind::command) commands_.insert(index);
      for (const Task::Operand& operand : tasks[index].operands) {
        if (!operand.is_given()) continue;
        Users& users = users_[memories.of(operand.tensor)];
        users.all.insert(index);
        if (operand.use != Use::read) users.writers.insert(index);
      }
    }
  }

  bool drops(size_t copy) {
    const Task& task = tasks_[copy];
    if (task.kind != Task::Kind::map || task.op != Op::copy || task.optional(1) == nullptr)
      return false;
    const Tensor target = task[0];
    const Tensor source = task[1];
    if (source.dtype != target.dtype || source.size() != target.size() || !source.is_contiguous() ||
        !target.is_contiguous())
      return false;
    const Users& of_source = users_[memories_.of(source)];
    const Users& of_target = users_[memories_.of(target)];
    if (&of_source == &of_target) return false;
    const bool readers_can_take_source =
        of_target.writers.size() == 1 && *of_target.all.begin() == copy &&
        !has_any(of_source.writers, copy, *of_target.all.rbegin() + 1);
    if (readers_can_take_source && move(target, source, copy)) return true;
    const size_t first = *of_source.all.begin();
    const bool writers_can_take_target = *of_source.all.rbegin() == copy &&
                                         !has_any(of_target.all, first, copy) &&
                                         !has_any(commands_, first, copy);
    return writers_can_take_target && move(source, target, copy);
  }

 private:
  struct Users {
    std::set<size_t> all;
    std::set<size_t> writers;
  };

  static bool has_any(const std::set<size_t>& tasks, size_t begin, size_t end) {
    const auto next = tasks.lower_bound(begin);
    return next != tasks.end() && *next < end;
  }

  // A user's kernel or a vendor's product may mind any alignment, and a parameter's can change.
  [[nodiscard]] bool keeps_plans(const Users& users, const Tensor& from, const Tensor& to) const {
    const uintptr_t shift = to.address() - from.address();
    const bool is_alike =
        shift % buffer_alignment == 0 && !memories_.is_parameter(memories_.of(to));
    return shift % pack_bytes == 0 && std::ranges::all_of(users.all, [&](size_t user) {
             const Task::Kind kind = tasks_[user].kind;
             return kind != Task::Kind::command && (is_alike || kind != Task::Kind::product);
           });
  }

  bool move(const Tensor& from, const Tensor& to, size_t copy) {
    Users& leaving = users_[memories_.of(from)];
    if (!memories_.replaces(from, Use::write) || !keeps_plans(leaving, from, to)) return false;
    for (const size_t user : leaving.all) {
      for (Task::Operand& operand : tasks_[user].operands) {
        if (operand.tensor.buffer.get() != from.buffer.get()) continue;
        operand.tensor.buffer = to.buffer;
        operand.tensor.byte_offset += to.byte_offset;
      }
    }
    Users& staying = users_[memories_.of(to)];
    staying.all.merge(leaving.all);
    staying.writers.merge(leaving.writers);
    staying.all.erase(copy);
    staying.writers.erase(copy);
    return true;
  }

  std::vector<Task>& tasks_;
  const Memories& memories_;
  std::unordered_map<Memory, Users> users_;
  std::set<size_t> commands_;
};

}  // namespace

void drop_unread(std::vector<Group>& groups, const Memories& memories) {
  Liveness liveness(memories);
  keep_backwards(groups, [&](Group& group) {
    if (group.has_chain()) {
      group.keep_stores(
          [&](const Node& store) { return liveness.is_needed(group.operand_of(store)); });
    }
    return liveness.keeps(group.accesses(),
                          may_fail(group.task) || may_fail(group.rope) || may_fail(group.put));
  });
}

void drop_unread(std::vector<Task>& tasks, const Memories& memories) {
  Liveness liveness(memories);
  keep_backwards(tasks, [&](const Task& task) {
    std::vector<Access> accesses;
    for (const Task::Operand& operand : task.operands) {
      if (operand.is_given()) accesses.push_back({&operand.tensor, operand.use});
    }
    return liveness.keeps(accesses, may_fail(&task));
  });
}

void drop_copies(std::vector<Task>& tasks, const Memories& memories) {
  CopyDropper dropper(tasks, memories);
  std::vector<bool> is_dropped(tasks.size());
  for (size_t index = 0; index < tasks.size(); ++index) is_dropped[index] = dropper.drops(index);
  size_t index = tasks.size();
  keep_backwards(tasks, [&](const Task&) { return !is_dropped[--index]; });
}

}  // namespace tinsmith::fusion
