#include "backends/sim/region.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/errors.h"

namespace tinsmith::sim {
namespace {

constexpr size_t max_whole_copy_bytes = size_t{1} << 20;

}  // namespace

std::string Named::element_at(uintptr_t address) const {
  const auto offset = static_cast<int64_t>(address - range.begin);
  const auto size = static_cast<int64_t>(std::max<size_t>(element_bytes, 1));
  const int64_t byte = (offset % size + size) % size;
  return text(byte != 0 ? text("byte ", byte, " of ") : "", "element ",
              offset / size - (offset % size < 0 ? 1 : 0), " of '", name, "'");
}

std::string Named::overrun_at(uintptr_t address) const {
  const size_t bytes = range.end - range.begin;
  const bool is_whole = element_bytes != 0 && bytes % element_bytes == 0;
  return text(element_at(address), ", which has ",
              is_whole ? text(bytes / element_bytes) : text(bytes, " bytes"));
}

Region::Region(std::byte* start, size_t bytes, std::byte* original, Space space,
               bool may_hide_accesses)
    : start_(start),
      range_{reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start + bytes)},
      original_(original),
      space_(space),
      may_hide_accesses_(may_hide_accesses),
      is_copied_whole_(original == nullptr || may_hide_accesses || bytes <= max_whole_copy_bytes),
      table_(static_cast<Shadow**>(std::calloc(bytes / Shadow::page_bytes + 2, sizeof(Shadow*))),
             std::free) {
  if (!table_) throw std::bad_alloc();
  if (original != nullptr && is_copied_whole_) std::memcpy(start, original, bytes);
}

void Region::add(Named named, Unwritten* unwritten) {
  if (unwritten != nullptr && !unwritten->is_empty()) unwritten_ = unwritten;
  is_writable_ = is_writable_ || named.is_writable;
  names_.push_back(std::move(named));
}

const Named& Region::name_at(uintptr_t address) const {
  return *std::ranges::min_element(names_, {}, [&](const Named& named) {
    return std::pair(distance_to(named.range, address), !named.is_writable);
  });
}

const Named* Region::writable_at(uintptr_t address, size_t bytes) const {
  for (const Named& named : names_) {
    if (named.is_writable && holds(named.range, address, bytes)) return &named;
  }
  return nullptr;
}

Shadow& Region::open_page(uintptr_t address) {
  Shadow*& entry = entry_for(address);
  if (entry != nullptr) return *entry;
  const uintptr_t page = address - address % Shadow::page_bytes;
  if (!is_copied_whole_) {
    const size_t first = std::max(page, range_.begin) - range_.begin;
    const size_t end = std::min(page + Shadow::page_bytes, range_.end) - range_.begin;
    std::memcpy(start_ + first, original_ + first, end - first);
  }
  pages_.push_back({page, std::make_unique<Shadow>()});
  entry = pages_.back().shadow.get();
  return *entry;
}

template <typename Visit>
void Region::for_each_written(const Visit& visit) const {
  if (original_ == nullptr) return;
  for (const Page& page : pages_) {
    for (const Shadow::Part part : page.shadow->written_parts())
      visit(page.address + part.offset - range_.begin, part.bytes);
  }
}

void Region::copy_back() const {
  const auto copy = [&](size_t first, size_t bytes) {
    std::memcpy(original_ + first, start_ + first, bytes);
    const auto address = reinterpret_cast<uintptr_t>(original_ + first);
    if (unwritten_ != nullptr) unwritten_->remove(address, address + bytes);
  };
  for_each_written(copy);
  if (!may_hide_accesses_ || !is_writable_ || original_ == nullptr) return;
  for (size_t at = 0; at < range_.end - range_.begin; ++at) {
    if (start_[at] != original_[at]) copy(at, 1);
  }
}

uint64_t Region::digest() const {
  uint64_t sum = 0;
  for_each_written([&](size_t first, size_t bytes) {
    const std::string_view written(reinterpret_cast<const char*>(start_ + first), bytes);
    sum += std::hash<std::string_view>()(written) * (2 * (range_.begin + first) + 1);
  });
  return sum;
}

bool Region::is_unwritten(uintptr_t address) const {
  const Shadow* shadow = shadow_at(address);
  return began_unwritten(address, 1) &&
         (shadow == nullptr || !shadow->is_written(address % Shadow::page_bytes));
}

}  // namespace tinsmith::sim
