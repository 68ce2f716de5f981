#include "backends/support/shared_library.h"

#include <dlfcn.h>

#include <sstream>

#include "core/errors.h"
#include "core/hooks.h"
#include "core/system.h"

namespace tinsmith {
namespace {

std::vector<std::string> package_roots() {
  std::vector<std::string> roots;
  std::istringstream listed(environment("TINSMITH_PACKAGE_PATH").value_or(""));
  for (std::string root; std::getline(listed, root, ':');) roots.push_back(root);
  roots.insert(roots.end(), hooks().package_roots.begin(), hooks().package_roots.end());
  // A program may link to the wheel's copy of this library, with no Python to say where that is.
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(package_roots), &self) != 0) {
    const auto folder = std::filesystem::path(self.dli_fname).lexically_normal().parent_path();
    if (folder.string().ends_with("/tinsmith/lib"))
      roots.push_back(folder.parent_path().parent_path());
  }
  // Native libraries are never loaded from the working directory.
  std::erase_if(roots, [](const std::string& root) { return !root.starts_with('/'); });
  return roots;
}

}  // namespace

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))
      return SharedLibrary(handle, path);
  }
  return std::nullopt;
}

SharedLibrary::Symbol SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail(ErrorKind::device, path_, " has no ", symbol, "; update it");
  return {address};
}

std::vector<std::string> in_package_roots(const std::string& relative) {
  std::vector<std::string> paths;
  for (const std::string& root : package_roots()) paths.push_back(text(root, "/", relative));
  return paths;
}

}  // namespace tinsmith
