#pragma once

#include "backends/support/shared_library.h"

namespace tinsmith::cuda {

inline constexpr int oldest_major_version = 12;
inline constexpr int newest_major_version = 13;

// The newest major version that suits both a driver's and an architecture such as 90.
int toolkit_major(int driver_major, int architecture);

// A library of the CUDA toolkit, such as "nvrtc", in the newest version up to `major`: from pip's
// `package`, else from CUDA_HOME or /usr/local/cuda, else from the system's search path.
std::optional<SharedLibrary> open_toolkit_library(const std::string& name,
                                                  const std::string& package, int major);

// What to install for a toolkit of this major version.
std::string install_hint(int major);

}  // namespace tinsmith::cuda
