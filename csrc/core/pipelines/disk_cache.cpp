#include "core/pipelines/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "core/system.h"

namespace tinsmith {
namespace {

namespace fs = std::filesystem;

// Raise it when the layout of an entry changes.
constexpr std::string_view entry_suffix = ".v2";
constexpr uintmax_t max_cache_bytes = uintmax_t{1} << 30;
constexpr off_t max_entry_bytes = off_t{64} << 20;
constexpr size_t digest_length = 32;

// 128-bit FNV-1a. It guards against accidents; the folder's permissions keep other users out.
std::string digest(std::string_view bytes) {
  __extension__ using Wide = unsigned __int128;
  constexpr Wide prime = (Wide{1} << 88) + 0x13b;
  Wide hash = Wide{0x6c62272e07bb0142} << 64 | 0x62b821756295c58d;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * prime;
  std::string hex(digest_length, '0');
  for (char& digit : hex) {
    digit = "0123456789abcdef"[static_cast<size_t>(hash >> 124)];
    hash <<= 4;
  }
  return hex;
}

// The entries are code, so nothing that anyone else can write to is used.
bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::optional<fs::path> private_folder() {
  const fs::path root = cache_directory();
  if (root.empty()) return std::nullopt;
  const fs::path folder = root / "pipelines";
  std::error_code ignored;
  fs::create_directories(root, ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && is_private(status) ? std::optional(folder)
                                                                  : std::nullopt;
}

void drop_oldest_entries(const fs::path& folder) {
  struct Entry {
    fs::file_time_type written;
    uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    std::error_code gone;
    Entry entry{it->last_write_time(gone), it->file_size(gone), it->path()};
    if (!gone) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(), &Entry::written);
  uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > max_cache_bytes) fs::remove(entry.path, error);
  }
}

// It starts an entry, and ties the payload to the entry's name.
std::string seal(const fs::path& path, const std::string& payload) {
  return digest(path.filename().string() + payload);
}

// The open file is judged, since whoever can write above the folder can swap it for another.
std::optional<std::string> load(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  std::string entry;
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && is_private(status) && status.st_size < max_entry_bytes) {
    entry.resize(static_cast<size_t>(status.st_size));
    if (::read(descriptor, entry.data(), entry.size()) != status.st_size) entry.clear();
  }
  close(descriptor);
  if (entry.size() <= digest_length) return std::nullopt;
  std::string payload = entry.substr(digest_length);
  return entry.starts_with(seal(path, payload)) ? std::optional(std::move(payload)) : std::nullopt;
}

// By a rename, so that no process ever sees half an entry.
void store(const fs::path& path, const std::string& payload) {
  static std::atomic<unsigned> stores = 0;
  if (stores++ % 256 == 0) drop_oldest_entries(path.parent_path());
  std::string temporary = path.string() + ".XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return;
  close(descriptor);
  std::error_code error;
  if (write_file(temporary, seal(path, payload) + payload)) fs::rename(temporary, path, error);
  fs::remove(temporary, error);
}

}  // namespace

fs::path cache_directory() {
  if (const auto chosen = environment("TINSMITH_CACHE_DIR")) return *chosen;
  if (const auto caches = environment("XDG_CACHE_HOME")) return fs::path(*caches) / "tinsmith";
  const auto home = environment("HOME");
  if (!home) return {};
#ifdef __APPLE__
  return fs::path(*home) / "Library/Caches/tinsmith";
#else
  return fs::path(*home) / ".cache/tinsmith";
#endif
}

std::string cached_on_disk(std::string_view recipe, const std::function<std::string()>& build) {
  const std::optional<fs::path> folder = private_folder();
  if (!folder) return build();
  const fs::path path = *folder / digest(recipe).append(entry_suffix);
  if (std::optional<std::string> payload = load(path)) return std::move(*payload);
  std::string payload = build();
  store(path, payload);
  return payload;
}

}  // namespace tinsmith
