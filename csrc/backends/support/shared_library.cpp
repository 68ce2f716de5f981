#include "backends/support/shared_library.h"

#include <dlfcn.h>

#include "core/errors.h"
#include "core/hooks.h"

namespace tinsmith {

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))
      return SharedLibrary(handle, path);
  }
  return std::nullopt;
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail(ErrorKind::device, path_, " has no ", symbol, "; update it");
  return address;
}

std::vector<std::string> in_package_roots(const std::string& relative) {
  std::vector<std::string> paths;
  for (const std::string& root : hooks().package_roots) paths.push_back(text(root, "/", relative));
  return paths;
}

}  // namespace tinsmith
