// Each task in turn joins the groups that it reads from, where their order allows. Groups that read
// the same memory are tried after that.
#include "fusion/schedule.h"

#include <numeric>
#include <set>

#include "fusion/flat_views.h"
#include "fusion/merge.h"
#include "fusion/needless.h"

namespace tinsmith::fusion {
namespace {

// Groups and tasks have the same numbers.
using Id = size_t;

// Who reads what each task writes, as far as whole buffers tell.
class Readers {
 public:
  Readers(std::span<const Task> tasks, const Memories& memories) : spans_(tasks.size()) {
    std::unordered_map<Memory, std::vector<Id>> writers;
    for (Id id = 0; id < tasks.size(); ++id) {
      for (const Task::Operand& operand : tasks[id].operands) {
        if (operand.is_given() && operand.use != Use::write)
          reads_[memories.of(operand.tensor)].push_back({id, &operand.tensor});
      }
      if (tasks[id].kind == Task::Kind::command) continue;
      const auto& [result, use] = tasks[id].operands.front();
      const Memory memory = memories.of(result);
      const std::vector<Read>& reads = reads_[memory];
      if (memories.replaces(result, use)) {
        for (const Id writer : std::exchange(writers[memory], {}))
          spans_[writer].end = reads.size();
      }
      writers[memory].push_back(id);
      spans_[id] = {&reads, reads.size(), SIZE_MAX};
    }
  }

  struct Read {
    Id task;
    const Tensor* tensor;
  };

  [[nodiscard]] std::span<const Read> of(Id writer) const {
    const auto& [reads, begin, end] = spans_[writer];
    return std::span(*reads).first(std::min(end, reads->size())).subspan(begin);
  }

 private:
  struct Span {
    const std::vector<Read>* reads;
    size_t begin;
    size_t end;
  };

  std::unordered_map<Memory, std::vector<Read>> reads_;
  std::vector<Span> spans_;
};

class Scheduler {
 public:
  Scheduler(std::span<const Task> tasks, const Memories& memories)
      : tasks_(tasks), memories_(memories), readers_(tasks, memories), owners_(tasks.size()) {
    std::iota(owners_.begin(), owners_.end(), 0);
    slots_.reserve(tasks.size());
  }

  std::vector<Group> run() {
    for (const Task& task : tasks_) add(task);
    join_siblings();
    std::vector<Group> groups;
    for (Id id = 0; id < slots_.size(); ++id) {
      if (owners_[id] == id) groups.push_back(std::move(slots_[id].group));
    }
    drop_unread(groups, memories_);
    return groups;
  }

 private:
  // A group runs in the place of the task whose number it has.
  struct Slot {
    Group group;
    std::set<Id> before;
    std::set<Id> after;
  };

  struct History {
    std::optional<Id> writer;
    std::vector<Id> readers;        // since then
    std::vector<Id> other_readers;  // at any time, for work that they took on
  };

  [[nodiscard]] Id id_of(const Task* task) const { return static_cast<Id>(task - tasks_.data()); }

  Id owner(Id id) {
    while (owners_[id] != id) id = owners_[id] = owners_[owners_[id]];
    return id;
  }

  std::optional<Id> last_writer(const Tensor& tensor) {
    const std::optional<Id> writer = histories_[memories_.of(tensor)].writer;
    return writer ? std::optional(owner(*writer)) : std::nullopt;
  }

  void add(const Task& task) {
    const Id id = slots_.size();
    Group group(task);
    if (group.form == Group::Form::map) take_on_producers(group);
    if (group.form == Group::Form::product) take_on_norm(group);
    std::set<Id, std::greater<>> producers;
    for (const auto [tensor, use] : group.accesses()) {
      if (use != Use::read) continue;
      if (const std::optional<Id> writer = last_writer(*tensor)) producers.insert(*writer);
      if (group.is_fused) histories_[memories_.of(*tensor)].other_readers.push_back(id);
    }
    slots_.push_back({std::move(group)});
    order_after_conflicts(id);
    const std::set<Id> awaited = slots_[id].before;
    for (const Id producer : producers) try_merge(producer, id);
    // A map that overwrites what another reads, as in a swap, would stand between that one and its
    // readers.
    for (const Id earlier : awaited) {
      const auto is_map = [&](Id each) {
        return slots_[owner(each)].group.form == Group::Form::map;
      };
      if (!producers.contains(earlier) && is_map(earlier) && is_map(id)) try_merge(earlier, id);
    }
  }

  // Null stands for all memory from outside, whose writes must stay on their side of a command.
  void order_after_conflicts(Id id) {
    std::vector<std::pair<Memory, bool>> uses;
    for (const auto [tensor, use] : slots_[id].group.accesses()) {
      const Memory memory = memories_.of(*tensor);
      uses.emplace_back(memory, use != Use::read);
      if (use != Use::read && memories_.is_outside(memory)) uses.emplace_back(nullptr, false);
    }
    if (tasks_[id].kind == Task::Kind::command) uses.emplace_back(nullptr, true);
    for (const auto& [memory, writes] : uses) {
      History& history = histories_[memory];
      if (history.writer) order(owner(*history.writer), id);
      if (!writes) {
        history.readers.push_back(id);
        continue;
      }
      for (const Id reader : std::exchange(history.readers, {})) order(owner(reader), id);
      history.writer = id;
    }
  }

  void order(Id first, Id second) {
    if (first == second) return;
    slots_[first].after.insert(second);
    slots_[second].before.insert(first);
  }

  // Whether what a group read is still there at the end of the program so far.
  bool is_unchanged_since(Id id, const std::vector<Access>& accesses) {
    return std::ranges::all_of(accesses, [&](Access access) {
      return access.use != Use::read || last_writer(*access.tensor) < id;
    });
  }

  // A map that reads a chain's result through another view computes those values itself.
  void take_on_producers(Group& group) {
    const std::vector<Tensor> views = group.operands;
    for (const Tensor& view : std::span(views).first(views.size() - 1)) {
      const std::optional<Id> writer = last_writer(view);
      if (!writer || memories_.is_kept(memories_.of(view))) continue;
      const Group& producer = slots_[*writer].group;
      const AddressRange range = address_range(view);
      const auto store = std::ranges::find_if(producer.nodes, [&](const Node& node) {
        if (!node.is(Node::Kind::store)) return false;
        const Tensor& whole = producer.operand_of(node);
        return is_dense(whole) && whole.dtype == view.dtype && !is_same_view(whole, view) &&
               address_range(whole).begin <= range.begin && range.end <= address_range(whole).end;
      });
      if (store == producer.nodes.end()) continue;
      std::optional<Group> chain = chain_behind(producer, *store);
      if (!chain) continue;
      chain->form = Group::Form::map;
      chain->norm = chain->rope = chain->put = nullptr;
      if (!is_unchanged_since(*writer, chain->accesses()) || !pays_to_compute(*chain, view))
        continue;
      if (auto inlined = with_inlined(group, group.add_load(view, Level::element), *chain))
        group = std::move(*inlined);
    }
  }

  [[nodiscard]] bool pays_to_compute(const Group& chain, const Tensor& view) const {
    constexpr size_t max_readers = 8;
    constexpr int64_t max_repeated_ops = 4;
    constexpr int64_t min_large_count = int64_t{1} << 16;
    const Node& store = chain.nodes.back();
    const std::span<const Readers::Read> reads = readers_.of(id_of(store.task));
    if (reads.size() > max_readers) return false;
    int64_t elements_read = 0;
    for (const auto [task, tensor] : reads) {
      if (tasks_[task].kind != Task::Kind::map) return false;
      elements_read += tensor->size();
    }
    const int64_t loads = chain.count_of(Node::Kind::load);
    const int64_t ops = chain.count_of(Node::Kind::map);
    if (loads == 0 && ops == 1) return true;
    if (std::abs(view.strides.back()) > 1 && loads > 1 && view.size() >= min_large_count)
      return false;
    if (repeating_axis(view.shape, view.strides))
      return !view.device().is_cpu() && ops <= max_repeated_ops;
    return elements_read <= 2 * chain.operand_of(store).size();
  }

  // The norm is dropped later, if each of its readers has done this.
  void take_on_norm(Group& group) {
    for (const size_t factor : {size_t{1}, size_t{2}}) {
      const Tensor& row = (*group.task)[factor];
      const std::optional<Id> writer = last_writer(row);
      if (!writer || memories_.is_kept(memories_.of(row))) continue;
      const Group& norm = slots_[*writer].group;
      if (norm.is_fused || norm.task->kind != Task::Kind::normalize ||
          !is_unchanged_since(*writer, norm.accesses()))
        continue;
      if (auto fused = with_norm(group, *norm.task)) {
        group = std::move(*fused);
        return;
      }
    }
  }

  bool is_read_outside(const Node& store, Id first, Id second) {
    const Tensor& result = (*store.task)[0];
    const Memory memory = memories_.of(result);
    const auto reads_it = [&](Id task) {
      if (task >= slots_.size()) return true;
      const Id id = owner(task);
      return id != first && id != second &&
             std::ranges::any_of(slots_[id].group.accesses(), [&](Access access) {
               return access.use != Use::write && may_overlap(*access.tensor, result);
             });
    };
    return memories_.is_kept(memory) ||
           std::ranges::any_of(readers_.of(id_of(store.task)), reads_it, &Readers::Read::task) ||
           std::ranges::any_of(histories_[memory].other_readers, reads_it);
  }

  // The later group moves up to the earlier one, or else the earlier down to the later.
  void try_merge(Id one, Id other) {
    const auto [first, second] = std::pair<Id, Id>(std::minmax({owner(one), owner(other)}));
    if (first == second) return;
    const std::set<Id>& awaited = slots_[second].before;
    const std::set<Id>& awaiting = slots_[first].after;
    const bool can_rise = awaited.empty() || *awaited.rbegin() <= first;
    if (!can_rise && !awaiting.empty() && *awaiting.begin() < second) return;
    std::optional<Group> group = merged(
        slots_[first].group, slots_[second].group,
        [&, a = first, b = second](const Node& store) { return is_read_outside(store, a, b); });
    if (!group) return;
    const Id kept = can_rise ? first : second;
    const Id gone = can_rise ? second : first;
    owners_[gone] = kept;
    slots_[kept].group = std::move(*group);
    slots_[gone].group.nodes = {};
    slots_[gone].group.operands = {};
    for (const Id id : std::exchange(slots_[gone].before, {})) {
      slots_[id].after.erase(gone);
      order(id, kept);
    }
    for (const Id id : std::exchange(slots_[gone].after, {})) {
      slots_[id].before.erase(gone);
      order(kept, id);
    }
  }

  void join_siblings() {
    std::unordered_map<Memory, Id> last_readers;
    for (Id id = 0; id < slots_.size(); ++id) {
      if (owners_[id] != id || !slots_[id].group.has_chain()) continue;
      const Group& group = slots_[id].group;
      std::vector<Id> siblings;
      for (const Node& node : group.nodes) {
        if (!node.is(Node::Kind::load)) continue;
        const auto [last, is_first] =
            last_readers.emplace(memories_.of(group.operand_of(node)), id);
        if (!is_first) siblings.push_back(std::exchange(last->second, id));
      }
      for (const Id sibling : siblings) try_merge(sibling, id);
    }
  }

  std::span<const Task> tasks_;
  const Memories& memories_;
  Readers readers_;
  std::vector<Id> owners_;
  std::vector<Slot> slots_;
  std::unordered_map<Memory, History> histories_;
};

}  // namespace

std::vector<Group> schedule(std::span<const Task> tasks, const Memories& memories) {
  return Scheduler(tasks, memories).run();
}

}  // namespace tinsmith::fusion
