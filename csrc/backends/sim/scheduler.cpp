#include "backends/sim/scheduler.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/sim/ordering.h"
#include "core/errors.h"
#include "core/streams/kernel_log.h"

namespace tinsmith::sim {
namespace {

using sim_abi::Site;

thread_local Scheduler* running = nullptr;

}  // namespace

// These run on a fibre's stack.
struct RuntimeCalls {
  using State = Scheduler::State;

  static void fibre_body() {
    Scheduler& self = *running;
    const sim_abi::Thread thread = self.current_->thread;
    self.dispatch_->module->run_thread(self.parameters_.slots.data(), &thread);
    self.wait(State::finished, {});
  }

  static void threadgroup_barrier(Site site, unsigned fences) {
    Scheduler& self = *running;
    self.current_->fences = fences;
    self.wait(State::at_barrier, site);
  }

  static void meet_simdgroup(Site site, sim_abi::Combine combine, void* slot) {
    Scheduler& self = *running;
    self.current_->combine = combine;
    self.current_->slot = slot;
    self.wait(State::at_meeting, site);
    if (self.meeting_.active != 0) self.conclude_meeting();
  }

  static void* threadgroup_variable(const void* key, const char* name, unsigned long bytes,
                                    unsigned long element_bytes) {
    Scheduler& self = *running;
    for (const Scheduler::Variable& variable : self.variables_) {
      if (variable.key == key) return variable.address;
    }
    void* address = nullptr;
    self.outside([&] { address = self.declare(key, name, bytes, element_bytes); });
    return address;
  }

  static void fault(Site site, const char* what) { running->fail_here(what, site); }

  static void fault_in(const void* address, const char* what) {
    Scheduler& self = *running;
    self.outside([&] { throw Fault{what, self.name_at(address), self.place()}; });
  }

  static void bad_index(long index, long size, const char* of) {
    Scheduler& self = *running;
    self.outside([&] {
      throw Fault{"an index out of bounds",
                  text("element ", index, " of ", of, ", which has ", size), self.place()};
    });
  }

  static void enter_scope(bool may_meet) {
    Scheduler& self = *running;
    Progress& progress = self.current_->progress;
    if (progress.is_full()) self.outside([&] { progress.grow(); });
    progress.enter_scope(may_meet);
  }

  static void leave_scope() { running->current_->progress.leave_scope(); }

  static void reach_statement(unsigned position, Site site) {
    Scheduler& self = *running;
    self.end_statement();
    self.current_->progress.reach(position, site);
    if (Reached* reached = self.dispatch_->reached;
        reached && !reached->contains({site.file, site.line}))
      self.outside([&] { reached->emplace(site.file, site.line); });
    if (Survey* survey = self.services_->survey) {
      survey->count_statement();
      if (survey->is_cut_short()) self.fail_here("");
    }
  }

  static void log(const msl_abi::LogRecord* given) {
    Scheduler& self = *running;
    if (!self.services_->logs) return;
    msl_abi::LogRecord record = *given;
    std::ranges::copy(self.current_->thread.member, record.member);
    std::ranges::copy(self.current_->thread.group, record.group);
    self.outside([&] { add_to_log(record); });
  }

  static void fence(unsigned fences, bool reaches_device) {
    Scheduler& self = *running;
    if (Ordering* ordering = self.services_->ordering) {
      self.outside([&] { ordering->pass_fence(self.member(), fences, reaches_device); });
    } else {
      __sync_synchronize();
    }
  }
};

sim_abi::Runtime Scheduler::runtime() {
  return {
      .threadgroup_barrier = RuntimeCalls::threadgroup_barrier,
      .meet_simdgroup = RuntimeCalls::meet_simdgroup,
      .threadgroup_variable = RuntimeCalls::threadgroup_variable,
      .access = [](const void*, unsigned long, sim_abi::Access) {},
      .fault = RuntimeCalls::fault,
      .fault_in = RuntimeCalls::fault_in,
      .bad_index = RuntimeCalls::bad_index,
      .undefined_byte = [](Site, const char*, unsigned) { return sim_abi::usual_undefined_byte; },
      .count_products = [](long) {},
      .log = RuntimeCalls::log,
      .fence = RuntimeCalls::fence,
      .thread_index = [] { return running->member(); },
      .has_other_layout = [] { return running->dispatch_->has_other_layout; },
      .enter_scope = RuntimeCalls::enter_scope,
      .leave_scope = RuntimeCalls::leave_scope,
      .reach_statement = RuntimeCalls::reach_statement};
}

void Scheduler::run(const Dispatch& dispatch, const Services& services, const Queue& next_group) {
  SignalTrap trap;
  running = this;
  dispatch_ = &dispatch;
  services_ = &services;
  trap_ = &trap;
  meeting_.active = 0;
  statement_fault_ = stopped_fault_ = std::nullopt;
  variables_.clear();
  stacks_.reclaim_all();
  fill_parameters();
  const std::optional<Crash> crash = trap.run([&] {
    while (const std::optional<uint64_t> number = next_group()) {
      start_threadgroup(*number);
      try {
        run_threadgroup();
      } catch (const Fault& fault) {
        if (services.survey == nullptr || services.survey->is_cut_short()) throw;
        if (!is_group_spoiled_ || !stopped_fault_) services.survey->add(fault);
        stopped_fault_ = std::nullopt;
        stacks_.reclaim_all();
      }
    }
  });
  if (crash) throw statement_fault_.value_or(describe(*crash));
}

void Scheduler::fill_parameters() {
  const Grid& grid = dispatch_->grid;
  for (size_t axis = 0; axis < 3; ++axis) {
    parameters_.grid.groups[axis] = grid.groups[axis];
    parameters_.grid.full_members[axis] = grid.threads[axis];
    parameters_.grid.threads[axis] = grid.total(axis);
  }
  for (size_t index = 0; index < dispatch_->slots.size(); ++index) {
    const Slot& slot = dispatch_->slots[index];
    const Argument& argument = dispatch_->arguments[index];
    const void*& value = parameters_.slots[index];
    value = argument.address;
    if (slot.has_layout()) {
      parameters_.textures[index] = {argument.address, argument.layout};
      value = &parameters_.textures[index];
    } else if (slot.kind == SlotKind::threadgroup) {
      value = declare(&slot, slot.name, static_cast<size_t>(argument.length),
                      static_cast<size_t>(slot.size));
    }
  }
}

void* Scheduler::declare(const void* key, const std::string& name, size_t bytes,
                         size_t element_bytes) {
  size_t total = bytes;
  for (const Variable& variable : variables_) total += variable.bytes;
  if (std::cmp_greater(total, dispatch_->threadgroup_memory_limit)) {
    throw Fault{"more threadgroup memory than the device has",
                text("'", name, "' brings it to ", total, " bytes, and the limit is ",
                     dispatch_->threadgroup_memory_limit)};
  }
  variables_.push_back({key, services_->allocate(name, bytes, element_bytes), bytes});
  return std::memset(variables_.back().address, sim_abi::usual_undefined_byte, bytes);
}

void Scheduler::start_threadgroup(uint64_t number) {
  const Grid& grid = dispatch_->grid;
  sim_abi::Thread thread = {.grid = &parameters_.grid};
  size_t count = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    thread.group[axis] = static_cast<unsigned>(number % grid.groups[axis]);
    number /= grid.groups[axis];
    const bool is_last = thread.group[axis] + 1 == grid.groups[axis];
    thread.members[axis] = grid.threads[axis] - (is_last ? grid.cut[axis] : 0);
    count *= thread.members[axis];
  }
  if (count > max_fibres) throw Fault{text("more than ", max_fibres, " threads to a threadgroup")};
  if (fibres_.size() < count) fibres_.resize(count);
  members_ = std::span(fibres_).first(count);
  for (Fibre& fibre : members_) {
    fibre.thread = thread;
    fibre.state = State::ready;
    fibre.context = nullptr;
    fibre.progress.restart();
    for (size_t axis = 0; axis < 3 && ++thread.member[axis] == thread.members[axis]; ++axis)
      thread.member[axis] = 0;
  }
  for (const Variable& variable : variables_)
    std::memset(variable.address, sim_abi::usual_undefined_byte, variable.bytes);
  is_group_spoiled_ = false;
  // Every other threadgroup runs its threads backwards, which brings out a reliance on their order.
  backwards_ = (thread.group[0] + thread.group[1] + thread.group[2]) % 2 != 0;
  if (services_->ordering != nullptr) services_->ordering->start_threadgroup();
}

size_t Scheduler::in_order(size_t turn, size_t count) const {
  return backwards_ ? count - 1 - turn : turn;
}

void Scheduler::run_threadgroup() {
  const size_t simdgroups = (members_.size() + simd_width - 1) / simd_width;
  do {
    for (size_t turn = 0; turn < simdgroups; ++turn) {
      const size_t first = in_order(turn, simdgroups) * simd_width;
      run_simdgroup(members_.subspan(first, std::min<size_t>(simd_width, members_.size() - first)));
    }
    if (stopped_fault_) throw Fault(*stopped_fault_);
  } while (release_barrier());
}

// Until each lane has finished or reached a barrier.
void Scheduler::run_simdgroup(std::span<Fibre> lanes) {
  while (true) {
    for (size_t turn = 0; turn < lanes.size(); ++turn) {
      Fibre& fibre = lanes[in_order(turn, lanes.size())];
      if (fibre.state == State::ready) resume(fibre);
    }
    Fibre* leader = open_meeting(lanes);
    if (leader == nullptr) return;
    leader->state = State::ready;
    resume(*leader);
  }
}

bool Scheduler::Fibre::waits_with(const Fibre& other) const {
  return state == other.state && site.line == other.site.line && progress == other.progress &&
         (site.file == other.site.file || std::strcmp(site.file, other.site.file) == 0);
}

// The lanes that are furthest behind meet, as the active ones. The first of them is to conclude it.
Scheduler::Fibre* Scheduler::open_meeting(std::span<Fibre> lanes) {
  Fibre* leader = nullptr;
  unsigned active = 0;
  for (size_t turn = 0; turn < lanes.size(); ++turn) {
    const size_t lane = in_order(turn, lanes.size());
    Fibre& fibre = lanes[lane];
    if (fibre.state == State::stopped) return nullptr;
    if (fibre.state != State::at_meeting) continue;
    if (leader != nullptr && fibre.combine == leader->combine && fibre.waits_with(*leader)) {
      active |= 1U << lane;
    } else if (leader == nullptr || fibre.progress < leader->progress) {
      leader = &fibre;
      active = 1U << lane;
    }
  }
  meeting_ = {lanes, active};
  return leader;
}

// A lane does this, since it uses the kernel's memory and so may fault.
void Scheduler::conclude_meeting() {
  const unsigned active = std::exchange(meeting_.active, 0);
  Ordering* ordering = services_->ordering;
  if (ordering != nullptr) {
    ordering->begin_meeting(member() / simd_width, active,
                            active == (uint64_t{1} << meeting_.lanes.size()) - 1);
  }
  if (current_->combine != nullptr) {
    std::array<void*, simd_width> slots{};
    for_each_lane(active, [&](size_t lane) { slots[lane] = meeting_.lanes[lane].slot; });
    if (const char* problem = current_->combine(slots.data(), active))
      fail_here(problem, current_->site);
  }
  if (ordering != nullptr) ordering->end_meeting();
  for_each_lane(active, [&](size_t lane) { meeting_.lanes[lane].state = State::ready; });
}

bool Scheduler::release_barrier() {
  const auto first = std::ranges::find(members_, State::at_barrier, &Fibre::state);
  if (first == members_.end()) return false;
  // One that orders no memory only paces whole SIMD-groups, and MLX has those in branches.
  const bool only_paces = std::ranges::all_of(members_, [&](const Fibre& fibre) {
    const Fibre& leader =
        members_[static_cast<size_t>(&fibre - members_.data()) / simd_width * simd_width];
    return fibre.state == State::at_barrier && fibre.fences == 0 && fibre.waits_with(leader);
  });
  unsigned fences = first->fences;
  for (const Fibre& fibre : members_) {
    if (!only_paces && !fibre.waits_with(*first)) {
      throw Fault{"a barrier that only some threads reach",
                  text(fibre.state == State::finished ? "the kernel has returned"
                                                      : "another barrier is reached",
                       Place{fibre.thread, fibre.site}),
                  Place{first->thread, first->site}};
    }
    fences &= fibre.fences;
  }
  for (Fibre& fibre : members_) fibre.state = State::ready;
  if (services_->ordering != nullptr) services_->ordering->pass_barrier(fences, first->site);
  return true;
}

void Scheduler::resume(Fibre& fibre) {
  if (fibre.context == nullptr) {
    fibre.stack = stacks_.take();
    fibre.context = stacks_.start(fibre.stack, RuntimeCalls::fibre_body);
  }
  current_ = &fibre;
  while (fibre.state != State::stopped) {
    trap_->raise_if_interrupted();
    errand_ = {};
    trap_->set_armed(true);
    tinsmith_switch_context(&context_, fibre.context);
    trap_->set_armed(false);
    if (errand_.function == nullptr) break;
    run_errand(fibre);
  }
  if (fibre.state == State::finished) stacks_.give_back(fibre.stack);
}

void Scheduler::run_errand(Fibre& fibre) {
  try {
    errand_.function(errand_.context);
  } catch (const Fault& fault) {
    if (services_->survey == nullptr || services_->survey->is_cut_short()) throw;
    services_->survey->add(fault);
    fail_after_others(fault);
    statement_fault_ = std::nullopt;
    is_group_spoiled_ = true;
    meeting_.active = 0;
    stacks_.give_back(fibre.stack);
  }
}

void Scheduler::wait(State state, Site site) {
  end_statement();
  current_->state = state;
  current_->site = site;
  current_->progress.count();
  leave_fibre();
}

void Scheduler::end_statement() {
  if (statement_fault_) outside([fault = &*statement_fault_] { throw Fault(*fault); });
}

std::string Scheduler::name_at(const void* address) const {
  for (size_t slot = 0; slot < dispatch_->slots.size(); ++slot) {
    if (dispatch_->arguments[slot].address == address)
      return text("the argument is '", dispatch_->slots[slot].name, "'");
  }
  return {};
}

Place Scheduler::place(Site site) const {
  const bool needs_site = site.file == nullptr && dispatch_->is_traced;
  return {current_->thread, needs_site ? current_->progress.site() : site};
}

void Scheduler::fail_here(const char* what, Site site) {
  outside([&] { throw statement_fault_.value_or(Fault{what, {}, place(site)}); });
  __builtin_unreachable();
}

void Scheduler::fail_after_statement(Fault fault) {
  if (!statement_fault_) statement_fault_ = std::move(fault);
}

void Scheduler::fail_after_others(Fault fault) {
  if (!stopped_fault_) stopped_fault_ = std::move(fault);
  current_->state = State::stopped;
}

Fault Scheduler::describe(const Crash& crash) const {
  if (crash.signal == SIGFPE) return Fault{"an integer division by zero or overflow", {}, place()};
  if (crash.signal == SIGILL || crash.signal == SIGTRAP)
    return Fault{
        "an access past a thread's own variable, a real number out of an integer's range, or "
        "another trap",
        {},
        place()};
  if (!stacks_.is_overflow(current_->stack, crash.address))
    return Fault{"an access to memory that is not the kernel's", {}, place()};
  return Fault{"a stack overflow", text("a thread has ", Stacks::usable_bytes >> 10, " KB"),
               place()};
}

}  // namespace tinsmith::sim
