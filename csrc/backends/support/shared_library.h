#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tinsmith {

// A library opened at run time. It is never closed.
class SharedLibrary {
 public:
  // It becomes a pointer to any function.
  struct Symbol {
    void* address = nullptr;

    template <typename Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  // The first of the paths that loads. A bare name is looked up as the system does it.
  static std::optional<SharedLibrary> open(const std::vector<std::string>& paths);

  [[nodiscard]] const std::string& path() const { return path_; }
  // Raises DeviceError if it is missing.
  [[nodiscard]] Symbol find(const char* symbol) const;

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  void* handle_;
  std::string path_;
};

// `relative` under each folder that may hold pip's packages.
std::vector<std::string> in_package_roots(const std::string& relative);

}  // namespace tinsmith
