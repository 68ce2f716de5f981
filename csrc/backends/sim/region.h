#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/sim/shadow.h"
#include "core/tensor/tensor.h"

namespace tinsmith::sim {

// An argument or a threadgroup variable, at the address where the kernel sees it.
struct Named {
  std::string name;
  AddressRange range;
  size_t element_bytes = 1;
  bool is_writable = true;
  bool any_write_wins = false;
  bool is_constant = false;  // by its address space

  // "element 3 of 'out'", for an address inside it or outside.
  [[nodiscard]] std::string element_at(uintptr_t address) const;
  // The same, with its length.
  [[nodiscard]] std::string overrun_at(uintptr_t address) const;
};

inline bool holds(const AddressRange& range, uintptr_t address, size_t bytes) {
  return address >= range.begin && address <= range.end && bytes <= range.end - address;
}

// Zero for an address inside it.
inline uintptr_t distance_to(const AddressRange& range, uintptr_t address) {
  if (address < range.begin) return range.begin - address;
  return address < range.end ? 0 : address - range.end + 1;
}

// What a checked kernel works on: a threadgroup variable, or a copy of arguments that overlap each
// other. A large copy is made page by page, as the kernel comes to each.
class Region {
 public:
  // `original` is null for threadgroup memory. If not every access is reported, the copy is made
  // whole, and whatever has changed is copied back.
  Region(std::byte* start, size_t bytes, std::byte* original, Space space, bool may_hide_accesses);

  [[nodiscard]] std::byte* start() const { return start_; }
  [[nodiscard]] const AddressRange& range() const { return range_; }
  [[nodiscard]] Space space() const { return space_; }
  void add(Named named, Unwritten* unwritten = nullptr);
  // The one that holds the address, else the nearest.
  [[nodiscard]] const Named& name_at(uintptr_t address) const;
  [[nodiscard]] const Named* writable_at(uintptr_t address, size_t bytes) const;

  [[nodiscard]] bool is_writable() const { return is_writable_; }
  [[nodiscard]] bool is_constant() const { return names_.size() == 1 && names_[0].is_constant; }
  [[nodiscard]] bool is_copied_whole() const { return is_copied_whole_; }
  // Null until the page is opened.
  [[nodiscard]] Shadow* shadow_at(uintptr_t address) const { return entry_for(address); }
  Shadow& open_page(uintptr_t address);
  // Only the bytes that the kernel wrote: others may belong to another view.
  void copy_back() const;
  [[nodiscard]] uint64_t digest() const;

  // Whether any of these bytes had no value when the launch began.
  [[nodiscard]] bool began_unwritten(uintptr_t address, size_t bytes) const {
    const uintptr_t first = reinterpret_cast<uintptr_t>(original_) + (address - range_.begin);
    return unwritten_ != nullptr && unwritten_->meets(first, first + bytes);
  }
  // Whether the byte still has none.
  [[nodiscard]] bool is_unwritten(uintptr_t address) const;

 private:
  struct Page {
    uintptr_t address;
    std::unique_ptr<Shadow> shadow;
  };

  template <typename Visit>
  void for_each_written(const Visit& visit) const;
  [[nodiscard]] Shadow*& entry_for(uintptr_t address) const {
    return table_.get()[address / Shadow::page_bytes - range_.begin / Shadow::page_bytes];
  }

  std::byte* start_;
  AddressRange range_;
  std::byte* original_;
  Space space_;
  bool may_hide_accesses_;
  bool is_copied_whole_;
  bool is_writable_ = false;
  Unwritten* unwritten_ = nullptr;
  std::vector<Named> names_;
  // From calloc, whose large blocks cost nothing where they are not touched.
  std::unique_ptr<Shadow*, void (*)(void*)> table_;
  std::vector<Page> pages_;
};

}  // namespace tinsmith::sim
