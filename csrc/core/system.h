// Small services of the operating system.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/memory/buffer.h"

namespace tinsmith {

// Nothing if it is unset or empty.
std::optional<std::string> environment(const char* name);

// Empty if the file can't be read.
std::string read_file(const std::filesystem::path& path);
bool write_file(const std::filesystem::path& path, std::string_view bytes);

int64_t physical_memory();
// Whether the process could map so much more. Ask before calling what ends it if it can't.
bool can_map(int64_t bytes);

// Aligned for any vector. A null handle means that memory has run out.
Memory allocate_host_memory(int64_t bytes);
void free_host_memory(const Memory& memory, int64_t bytes);
Memory describe_host_memory(std::byte* data);

}  // namespace tinsmith
