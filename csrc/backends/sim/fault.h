#pragma once

#include <algorithm>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/errors.h"
#include "msl/prelude/sim_abi.h"

namespace tinsmith::sim {

// A thread, and its line if that is known.
struct Place {
  sim_abi::Thread thread{};
  sim_abi::Site site{};
};

// Thrown where a kernel goes wrong. It leaves the simulator as a KernelFault.
struct Fault : std::exception {
  explicit Fault(std::string problem, std::string detail = {}, std::optional<Place> place = {})
      : problem(std::move(problem)), detail(std::move(detail)), place(place) {}

  std::string problem;
  std::string detail;
  std::optional<Place> place;
  std::string others;  // a line for each further fault of the launch
};

// " at file:8, in thread (1, 0, 0) of threadgroup (0, 0, 0)"
inline void append(std::string& message, const Place& place) {
  if (place.site.file != nullptr)
    message += text(" at ", place.site.file, ":", place.site.line, ",");
  message += text(" in thread (", joined(place.thread.member), ") of threadgroup (",
                  joined(place.thread.group), ")");
}

inline void append(std::string& message, const Fault& fault) {
  message += text(fault.problem, fault.place ? text(*fault.place) : "",
                  fault.detail.empty() ? "" : ": ", fault.detail);
}

// The faults of one launch. Those of one kind on one line count as one.
class Survey {
 public:
  static constexpr size_t max_faults = 20;
  // After its first fault a kernel may never end.
  static constexpr int64_t max_statements = 20'000'000;

  [[nodiscard]] const std::vector<Fault>& faults() const { return faults_; }
  [[nodiscard]] bool is_cut_short() const {
    return faults_.size() >= max_faults || statements_ > max_statements;
  }
  void count_statement() { statements_ += faults_.empty() ? 0 : 1; }

  static bool is_alike(const Fault& fault, std::string_view problem, sim_abi::Site site) {
    const sim_abi::Site own = fault.place.value_or(Place()).site;
    const auto file = [](sim_abi::Site of) {
      return std::string_view(of.file != nullptr ? of.file : "");
    };
    return fault.problem == problem && own.line == site.line && file(own) == file(site);
  }
  [[nodiscard]] bool has(std::string_view problem, sim_abi::Site site) const {
    return std::ranges::any_of(faults_,
                               [&](const Fault& each) { return is_alike(each, problem, site); });
  }
  void add(const Fault& fault) {
    if (!has(fault.problem, fault.place.value_or(Place()).site)) faults_.push_back(fault);
  }

 private:
  std::vector<Fault> faults_;
  int64_t statements_ = 0;
};

}  // namespace tinsmith::sim
