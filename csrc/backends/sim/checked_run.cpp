#include <dlfcn.h>

#include <mutex>

#include "backends/sim/address_space.h"
#include "backends/sim/scheduler.h"
#include "backends/sim/undefined.h"
#include "core/errors.h"

namespace tinsmith::sim {
namespace {

using sim_abi::Access;

constexpr uintptr_t null_reach = uintptr_t{1} << 20;

const char* phrase(Access kind) {
  constexpr std::array phrases = {"a read", "a write", "an atomic read", "an atomic write"};
  return phrases.at(static_cast<size_t>(kind));
}

AddressRange range_of(std::span<const std::byte> bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  return {begin, begin + bytes.size()};
}

// What lasts from one run to the next.
struct Machine {
  std::mutex mutex;
  Scheduler scheduler{window_address(AddressSpace::stack_window)};
  Ordering ordering;
  std::vector<Mapping> windows;
};

// What a run that faults tells the next one of the same launch.
struct Clues {
  std::optional<uintptr_t> stray_address;  // as the first run saw it

  // The earlier access of a race, with its time counted from the run's start. One run finds it,
  // and the next sees who makes it.
  struct Racer {
    uintptr_t address;
    Record record;
    std::optional<Place> place;
  };
  std::vector<Racer> racers;

  Counts counts;  // for the caller
};

class Checker {
 public:
  Checker(Machine& machine, const Dispatch& dispatch, Races races, Clues& clues, const Trial& trial,
          Survey* survey = nullptr)
      : scheduler_(machine.scheduler),
        ordering_(machine.ordering),
        space_(dispatch, machine.windows, dispatch.is_traced),
        dispatch_(dispatch),
        races_(races),
        clues_(clues),
        watched_(std::exchange(clues.racers, {})),
        survey_(survey),
        start_time_(ordering_.now()),
        trial_(trial),
        readable_{range_of(scheduler_.parameters()),
                  range_of(std::as_bytes(std::span(&checked_runtime(), 1)))} {
    dispatch_.arguments = space_.arguments();
  }

  Result run(bool logs = false);
  Counts& counts() { return clues_.counts; }

  void check_access(uintptr_t address, size_t bytes, Access kind) {
    if (bytes == 0 || holds(image_, address, bytes)) return;
    if (holds(readable_[0], address, bytes) || holds(readable_[1], address, bytes)) {
      if (!is_write(kind)) return;
    }
    Region* region = space_.region_holding(address, bytes);
    if (region == nullptr) return scheduler_.outside([&] { judge_stray(address, kind); });
    if (kind == Access::atomic_read) ordering_.note_atomic_read();
    if (kind == Access::atomic_write) ordering_.note_atomic_write();
    if (is_write(kind)) {
      const Named* target = region->writable_at(address, bytes);
      if (target == nullptr) return fail_in(*region, address, "a write to a read-only argument");
      if (target->any_write_wins) kind = Access::atomic_write;
    }
    if (region->space() == Space::threadgroup) {
      counts().threadgroup_bytes += static_cast<int64_t>(bytes);
    } else if (!region->is_constant()) {
      counts().device_bytes += static_cast<int64_t>(bytes);
    }
    const bool is_watched = region->is_writable() || !region->is_copied_whole();
    for (uintptr_t at = address; is_watched && at < address + bytes;) {
      const size_t offset = at % Shadow::page_bytes;
      const size_t length = std::min(address + bytes - at, Shadow::page_bytes - offset);
      check_in_page(*region, at, {offset, length}, kind);
      at += length;
    }
    if (!is_write(kind) && dispatch_.is_users && region->began_unwritten(address, bytes))
      fill_unwritten(*region, address, bytes);
  }

  uint8_t undefined_byte(sim_abi::Site site, const char* variable, unsigned lane) {
    return next_undefined_byte([&] {
      return variable != nullptr ? Fault{"a use of a variable that nothing wrote, declared",
                                         text("'", variable, "'"), scheduler_.place(site)}
                                 : Fault{"a use of a shuffle from an inactive lane",
                                         text("the source is lane ", lane), scheduler_.place(site)};
    });
  }

  void report_misaligned(uintptr_t address, size_t alignment) {
    scheduler_.outside([&] {
      const Region* region = space_.origin_of(address);
      raise("a misaligned access",
            text(region != nullptr ? region->name_at(address).element_at(address) : "the address",
                 " is not aligned to ", alignment, " bytes"));
    });
  }

  // The compiler does not say which array it is. If the access itself is out of bounds, that will.
  void report_bad_index(int64_t index, const char* array_type) {
    scheduler_.outside([&] {
      const Fault fault{"an index out of bounds", text("element ", index, " of a ", array_type),
                        scheduler_.place()};
      if (!dispatch_.is_traced) throw Fault(fault);
      scheduler_.fail_after_statement(fault);
      if (index < INT32_MIN || index > UINT32_MAX) raise(fault.problem, fault.detail);
    });
  }

  [[noreturn]] void report(sim_abi::Site site, const char* what) {
    scheduler_.fail_here(what, site);
  }

 private:
  template <typename Describe>
  uint8_t next_undefined_byte(const Describe& describe) {
    const uint64_t number = undefined_values_++;
    if (number == trial_.culprit) scheduler_.outside([&] { throw describe(); });
    return number < trial_.altered ? trial_.byte : sim_abi::usual_undefined_byte;
  }

  void fill_unwritten(const Region& region, uintptr_t address, size_t bytes) {
    std::optional<uint8_t> byte;
    for (uintptr_t at = address; at < address + bytes; ++at) {
      if (!region.is_unwritten(at)) continue;
      if (!byte) {
        byte = next_undefined_byte([&] {
          return Fault{"a use of memory that nothing wrote", region.name_at(at).element_at(at),
                       scheduler_.place()};
        });
      }
      region.start()[at - region.range().begin] = std::byte{*byte};
    }
  }

  void check_in_page(Region& region, uintptr_t address, Shadow::Part part, Access kind) {
    Shadow* shadow = region.shadow_at(address);
    if (shadow == nullptr) scheduler_.outside([&] { shadow = &region.open_page(address); });
    if (!region.is_writable()) return;
    if (!shadow->is_ready_for(part, kind))
      scheduler_.outside([&] { shadow->get_ready_for(part, kind); });
    const uintptr_t page = address - part.offset;
    const Record record(ordering_.now(), scheduler_.member(), kind);
    const std::optional<Shadow::Race> race = shadow->add(part, record, ordering_, region.space());
    if (race && races_ == Races::reported)
      scheduler_.outside([&] { raise_race(region, page + race->offset, kind, race->earlier); });
    for (Clues::Racer& racer : watched_) {
      if (racer.address - address < part.bytes && racer.record == since_start(record))
        racer.place = scheduler_.place();
    }
    if (region.space() != Space::threadgroup || is_write(kind)) return;
    // If another thread writes it before the next barrier, that barrier is what is missing.
    if (const std::optional<size_t> offset = shadow->find_unwritten(part, ordering_)) {
      scheduler_.outside([&] {
        scheduler_.fail_after_others(fault("a read of threadgroup memory that nothing wrote",
                                           region.name_at(page).element_at(page + *offset)));
      });
    }
  }

  [[nodiscard]] Record since_start(Record record) const {
    return {record.time() - start_time_, record.member(), record.kind()};
  }

  void fail_in(const Region& region, uintptr_t address, const char* what) {
    scheduler_.outside([&] { raise(what, region.name_at(address).element_at(address)); });
  }

  // The rest are errands.
  [[nodiscard]] Fault fault(const std::string& what, const std::string& detail) const {
    return scheduler_.statement_fault().value_or(Fault{what, detail, scheduler_.place()});
  }

  [[noreturn]] void raise(const std::string& what, const std::string& detail) const {
    throw fault(what, detail);
  }

  // A survey goes on after it.
  void raise_race(const Region& region, uintptr_t address, Access kind, Record earlier) {
    constexpr const char* problem = "a data race";
    constexpr std::array flags = {"mem_device", "mem_threadgroup", "mem_texture"};
    scheduler_.drop_stopped_fault();
    if (survey_ != nullptr && survey_->has(problem, scheduler_.place().site)) return;
    const auto known = std::ranges::find_if(watched_, [&](const Clues::Racer& racer) {
      return racer.place && racer.address == address && racer.record == since_start(earlier);
    });
    if (known == watched_.end() && dispatch_.is_traced)
      clues_.racers.push_back({address, since_start(earlier)});
    std::string detail =
        text(phrase(kind), " of ", region.name_at(address).element_at(address),
             " is not ordered with ", phrase(earlier.kind()),
             known != watched_.end() ? text(known->place.value_or(Place())) : " in another thread");
    if (const std::optional<sim_abi::Site> barrier = ordering_.barrier_since(earlier)) {
      detail += text("; the barrier at ", barrier->file, ":", barrier->line,
                     " lies between them, but its flags lack ",
                     flags.at(static_cast<size_t>(region.space())));
    }
    if (survey_ == nullptr) raise(problem, detail);
    survey_->add(Fault{problem, detail, scheduler_.place()});
  }

  // Returns if the address turns out to be the kernel's own.
  void judge_stray(uintptr_t address, Access kind) {
    if (holds(range_of(scheduler_.stacks().bytes()), address, 1) || extend_image(address)) return;
    if (!dispatch_.is_traced) clues_.stray_address = address;
    const std::string what = text(phrase(kind), " out of bounds");
    if (address < null_reach) raise(what, "the pointer is null");
    const Region* region =
        space_.origin_of(address, survey_ == nullptr ? clues_.stray_address : std::nullopt);
    if (region == nullptr) raise(what, "the address belongs to no argument");
    // Of an access that starts inside, the part that does not fit.
    if (holds(region->range(), address, 1)) address = region->range().end;
    throw Fault{what, region->name_at(address).overrun_at(address), scheduler_.place()};
  }

  bool extend_image(uintptr_t address) {
    constexpr size_t reach = 64;
    Dl_info module{};
    Dl_info found{};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (dladdr(reinterpret_cast<void*>(address), &found) == 0 ||
        dladdr(dispatch_.module, &module) == 0 || found.dli_fbase != module.dli_fbase)
      return false;
    image_ = {reinterpret_cast<uintptr_t>(module.dli_fbase), std::max(image_.end, address + reach)};
    return true;
  }

  Scheduler& scheduler_;
  Ordering& ordering_;
  AddressSpace space_;
  Dispatch dispatch_;
  Races races_;
  Clues& clues_;
  std::vector<Clues::Racer> watched_;
  Survey* survey_;
  uint64_t start_time_;
  Trial trial_;
  uint64_t undefined_values_ = 0;
  // As much of the module's own image, with its constants, as it has been seen to use.
  AddressRange image_;
  std::array<AddressRange, 2> readable_;
};

Machine& machine() {
  static auto* const machine = new Machine;
  return *machine;
}

// Guarded by the machine's mutex.
Checker* checker = nullptr;

Result Checker::run(bool logs) {
  checker = this;
  ordering_.start_launch();
  const Scheduler::Services services = {
      [&](const std::string& name, size_t bytes, size_t element_bytes) {
        return space_.add_variable(name, bytes, element_bytes);
      },
      &ordering_, survey_, logs};
  const int64_t earlier_barriers = ordering_.barriers();
  uint64_t next = 0;
  try {
    scheduler_.run(dispatch_, services, [&] {
      return next < dispatch_.group_count() ? std::optional(next++) : std::nullopt;
    });
  } catch (const Fault& fault) {
    return {fault, 0, undefined_values_};
  }
  counts().barriers = ordering_.barriers() - earlier_barriers;
  const uint64_t digest = undefined_values_ > 0 ? space_.digest() : 0;
  if (!dispatch_.is_traced && (undefined_values_ == 0 || digest == trial_.accepted))
    space_.copy_back();
  return {std::nullopt, digest, undefined_values_};
}

void check_access(const void* address, unsigned long bytes, Access kind) {
  checker->check_access(reinterpret_cast<uintptr_t>(address), bytes, kind);
}

// The fault, if the launch makes one.
std::optional<Fault> attempt(const Dispatch& dispatch, Races races, Clues& clues) {
  const std::scoped_lock lock(machine().mutex);
  const Clues given = clues;
  const Result usual = Checker(machine(), dispatch, races, clues, {}).run(!dispatch.is_traced);
  std::optional<Fault> blamed = blame_undefined_value(usual, [&](const Trial& trial) {
    Clues unused = given;
    return Checker(machine(), dispatch, races, unused, trial).run();
  });
  return blamed ? blamed : usual.fault;
}

// A line for each fault of a traced launch, apart from its first.
std::string other_faults(const Dispatch& dispatch, Races races, const Fault& first) {
  const std::scoped_lock lock(machine().mutex);
  Clues clues;
  Survey survey;
  Checker(machine(), dispatch, races, clues, {}, &survey).run();
  if (survey.faults().size() > 1 && !clues.racers.empty())
    Checker(machine(), dispatch, races, clues, {}, &(survey = {})).run();
  std::string lines;
  // The survey's own first is that one too, or follows from it.
  for (size_t at = 1; at < survey.faults().size(); ++at) {
    const Fault& fault = survey.faults()[at];
    if (!Survey::is_alike(fault, first.problem, first.place.value_or(Place()).site))
      lines += text("\nalso ", fault);
  }
  return survey.is_cut_short() ? lines + "\nThe rest of the launch was not searched." : lines;
}

}  // namespace

const sim_abi::Runtime& checked_runtime() {
  static const sim_abi::Runtime runtime = [] {
    sim_abi::Runtime calls = Scheduler::runtime();
    calls.access = check_access;
    calls.count_products = [](long count) { checker->counts().matrix_products += count; };
    calls.undefined_byte = [](sim_abi::Site site, const char* variable, unsigned lane) {
      return checker->undefined_byte(site, variable, lane);
    };
    return calls;
  }();
  return runtime;
}

const sim_abi::Sanitizer& sanitizer() {
  const std::span<const std::byte> stacks = machine().scheduler.stacks().bytes();
  static const sim_abi::Sanitizer calls = {
      stacks.data(),
      stacks.size(),
      check_access,
      [](const void* address, unsigned long alignment) {
        checker->report_misaligned(reinterpret_cast<uintptr_t>(address), alignment);
      },
      [](long index, const char* array_type) { checker->report_bad_index(index, array_type); },
      [](sim_abi::Site site, const char* what) { checker->report(site, what); }};
  return calls;
}

Counts run_checked(const Dispatch& dispatch, Races races,
                   const std::function<const sim_abi::Module&()>& trace) {
  Clues clues;
  std::optional<Fault> fault = attempt(dispatch, races, clues);
  if (!fault) return clues.counts;
  if (!fault->place) throw Fault(*fault);
  const bool lacks_line = fault->place->site.file == nullptr;
  Dispatch traced = dispatch;
  traced.is_traced = true;
  try {
    traced.module = &trace();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::compile) throw;
    if (lacks_line) fault->detail += text("\nIts line is not known, since ", error.what());
    throw Fault(*fault);
  }
  if (lacks_line) fault = attempt(traced, races, clues).value_or(*fault);
  if (!clues.racers.empty()) fault = attempt(traced, races, clues).value_or(*fault);
  fault->others = other_faults(traced, races, *fault);
  throw Fault(*fault);
}

}  // namespace tinsmith::sim
