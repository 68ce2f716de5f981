#pragma once

#include <exception>
#include <optional>
#include <string>
#include <utility>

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
};

// " at file:8, in thread (1, 0, 0) of threadgroup (0, 0, 0)"
inline void append(std::string& message, const Place& place) {
  if (place.site.file != nullptr)
    message += text(" at ", place.site.file, ":", place.site.line, ",");
  message += text(" in thread (", joined(place.thread.member), ") of threadgroup (",
                  joined(place.thread.group), ")");
}

}  // namespace tinsmith::sim
