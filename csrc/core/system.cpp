#include "core/system.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace tinsmith {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
constexpr size_t cache_line = 64;

size_t round_to_lines(int64_t bytes) {
  return (static_cast<size_t>(bytes) + cache_line - 1) & ~(cache_line - 1);
}
size_t round_to_huge_pages(size_t bytes) { return (bytes + huge_page - 1) & ~(huge_page - 1); }

// The heap would keep the holes that such buffers leave.
constexpr size_t least_mapped = size_t{256} << 10;

void* map_anywhere(size_t bytes) {
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return mapped == MAP_FAILED ? nullptr : mapped;
}

// Straight from the system, so that freeing it gives it back. A large one starts a huge page.
void* map_pages(size_t bytes) {
  if (bytes < huge_page) return map_anywhere(bytes);
  bytes = round_to_huge_pages(bytes);
  void* mapped = map_anywhere(bytes + huge_page);
  if (mapped == nullptr) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const size_t lead = round_to_huge_pages(address) - address;
  std::byte* data = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(data + bytes, huge_page - lead);
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

// Linux's mode 2 counts every mapping against what the system has.
bool is_overcommit_off() {
  static const bool is_off = read_file("/proc/sys/vm/overcommit_memory").starts_with('2');
  return is_off;
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

bool write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  return file.good();
}

int64_t physical_memory() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

bool can_map(int64_t bytes) {
  if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA) && !is_overcommit_off()) return true;
  const auto size = static_cast<size_t>(bytes);
  void* mapped =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  return mapped != MAP_FAILED && munmap(mapped, size) == 0;
}

Memory describe_host_memory(std::byte* data) {
  return {data, data, reinterpret_cast<uintptr_t>(data)};
}

Memory allocate_host_memory(int64_t bytes) {
  const size_t size = round_to_lines(bytes);
  void* data = size >= least_mapped ? map_pages(size) : std::aligned_alloc(cache_line, size);
  return describe_host_memory(static_cast<std::byte*>(data));
}

void free_host_memory(const Memory& memory, int64_t bytes) {
  const size_t size = round_to_lines(bytes);
  if (size >= least_mapped) {
    munmap(memory.handle, size < huge_page ? size : round_to_huge_pages(size));
  } else {
    std::free(memory.handle);
  }
}

}  // namespace tinsmith
