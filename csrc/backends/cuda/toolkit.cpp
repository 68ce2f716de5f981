#include "backends/cuda/toolkit.h"

#include "core/errors.h"
#include "core/system.h"

namespace tinsmith::cuda {

int toolkit_major(int driver_major, int architecture) {
  // CUDA 13's NVRTC and cuBLAS dropped all before Turing.
  constexpr int turing = 75;
  return std::min(driver_major, architecture < turing ? 12 : newest_major_version);
}

std::optional<SharedLibrary> open_toolkit_library(const std::string& name,
                                                  const std::string& package, int major) {
  for (int version = major; version >= oldest_major_version; --version) {
    const std::string file = text("lib", name, ".so.", version);
    // From CUDA 13 on, the wheels share one folder.
    const std::string folder = version >= 13 ? text("cu", version) : package;
    std::vector<std::string> paths = in_package_roots(text("nvidia/", folder, "/lib/", file));
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
      if (const auto root = environment(variable)) paths.push_back(text(*root, "/lib64/", file));
    }
    paths.push_back("/usr/local/cuda/lib64/" + file);
    paths.push_back(file);
    if (auto library = SharedLibrary::open(paths)) return library;
  }
  return std::nullopt;
}

std::string install_hint(int major) {
  return text("install tinsmith's [", major >= 13 ? "cuda" : "cuda12", "] extra, or set CUDA_HOME");
}

}  // namespace tinsmith::cuda
