// Compiled shaders on disk. The cache only ever saves time: any fault in it counts as a miss.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tinsmith {

// TINSMITH_CACHE_DIR, else the platform's place for a user's caches.
std::filesystem::path cache_directory();

// What `build` returned for this recipe, now or in any earlier process.
// The recipe must hold all that the result depends on.
std::string cached_on_disk(std::string_view recipe, const std::function<std::string()>& build);

}  // namespace tinsmith
