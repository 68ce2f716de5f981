#include "backends/sim/address_space.h"

#include <algorithm>
#include <cstring>

#include "core/errors.h"

namespace tinsmith::sim {
namespace {

constexpr size_t max_kept_window_bytes = size_t{4} << 20;
// A copy is as aligned as its original, up to this.
constexpr size_t kept_alignment = 256;
// What a 32-bit index reaches, in elements of 16 bytes.
constexpr uintptr_t max_stray_bytes = uintptr_t{1} << 36;

size_t shift_of(size_t region) { return (region + 1) * Shadow::page_bytes; }

AddressRange range_of(const Argument& argument) {
  const auto begin = reinterpret_cast<uintptr_t>(argument.address);
  return {begin, begin + static_cast<uintptr_t>(argument.length)};
}

size_t element_bytes(const Slot& slot, const Argument& argument) {
  if (slot.kind != SlotKind::texture) return static_cast<size_t>(slot.size);
  const msl_abi::TextureLayout& layout = argument.layout;
  return layout.channels * static_cast<size_t>(size_of(static_cast<DType>(layout.stored)));
}

// Its type is not known, so its elements are bytes.
Slot pointed_slot(const Slot& holder, const Argument& argument) {
  return {.name = text("the pointer at byte ", argument.pointer.offset, " of ", holder.name),
          .is_writable = argument.is_written};
}

}  // namespace

AddressSpace::AddressSpace(const Dispatch& dispatch, std::vector<Mapping>& windows, bool is_shifted)
    : windows_(windows),
      is_shifted_(is_shifted),
      may_hide_accesses_(dispatch.may_hide_accesses),
      arguments_(dispatch.arguments.begin(), dispatch.arguments.end()) {
  std::deque<Slot> pointed;
  for (const Argument& each : dispatch.arguments.subspan(dispatch.slots.size()))
    pointed.push_back(pointed_slot(dispatch.slots[each.pointer.slot], each));
  const auto slot_at = [&](size_t at) -> const Slot& {
    return at < dispatch.slots.size() ? dispatch.slots[at] : pointed[at - dispatch.slots.size()];
  };
  std::vector<size_t> order;
  for (size_t slot = 0; slot < arguments_.size(); ++slot) {
    if (slot_at(slot).kind != SlotKind::threadgroup) order.push_back(slot);
  }
  const auto original = [&](size_t slot) { return range_of(dispatch.arguments[slot]); };
  std::ranges::sort(order, {}, [&](size_t slot) { return std::pair(original(slot).begin, slot); });
  for (auto first = order.begin(); first != order.end();) {
    AddressRange joined = original(*first);
    auto end = first + 1;
    for (; end != order.end() && original(*end).begin < joined.end; ++end)
      joined.end = std::max(joined.end, original(*end).end);
    const bool is_texture = slot_at(*first).kind == SlotKind::texture;
    Region& region =
        add_region(joined.end - joined.begin, static_cast<std::byte*>(arguments_[*first].address),
                   is_texture ? Space::texture : Space::device);
    for (; first != end; ++first) {
      Argument& argument = arguments_[*first];
      const Slot& slot = slot_at(*first);
      argument.address = region.start() + (original(*first).begin - joined.begin);
      region.add({slot.name, range_of(argument), element_bytes(slot, argument), slot.is_writable,
                  argument.any_write_wins, slot.is_constant},
                 argument.unwritten);
    }
  }
  for (const Argument& each : std::span(arguments_).subspan(dispatch.slots.size())) {
    std::memcpy(
        static_cast<std::byte*>(arguments_[each.pointer.slot].address) + each.pointer.offset,
        static_cast<const void*>(&each.address), sizeof(each.address));
  }
}

AddressSpace::~AddressSpace() {
  for (Mapping& window : windows_) {
    if (window.size() > max_kept_window_bytes) window = {};
  }
}

Region& AddressSpace::add_region(size_t bytes, std::byte* original, Space space) {
  const size_t index = regions_.size();
  if (windows_.size() == index) windows_.emplace_back();
  Mapping& window = windows_[index];
  const size_t needed = shift_of(index) + kept_alignment + bytes;
  if (window.size() < needed) {
    window = {};  // its address must be free
    window = {std::max(needed, max_kept_window_bytes), Mapping::Use::open,
              window_address(stack_window + 1 + index)};
  }
  std::byte* start = window.data() + (is_shifted_ ? shift_of(index) : 0) +
                     reinterpret_cast<uintptr_t>(original) % kept_alignment;
  Region& region = regions_.emplace_back(start, bytes, original, space, may_hide_accesses_);
  by_window_[(region.range().begin >> window_shift) % by_window_.size()] = &region;
  return region;
}

void* AddressSpace::add_variable(const std::string& name, size_t bytes, size_t element_bytes) {
  Region& region = add_region(bytes, nullptr, Space::threadgroup);
  region.add({name, region.range(), element_bytes});
  return region.start();
}

void AddressSpace::copy_back() const {
  for (const Region& region : regions_) region.copy_back();
}

uint64_t AddressSpace::digest() const {
  uint64_t sum = 0;
  for (const Region& region : regions_) sum += region.digest();
  return sum;
}

Region* AddressSpace::search(uintptr_t address, size_t bytes) {
  for (Region& region : regions_) {
    if (holds(region.range(), address, bytes)) return &region;
  }
  return nullptr;
}

const Region* AddressSpace::origin_of(uintptr_t address, std::optional<uintptr_t> unshifted) const {
  const Region* nearest = nullptr;
  uintptr_t least = max_stray_bytes;
  for (size_t index = 0; index < regions_.size(); ++index) {
    const Region& region = regions_[index];
    if (unshifted && address - *unshifted == shift_of(index)) return &region;
    if (const uintptr_t distance = distance_to(region.range(), address); distance <= least) {
      nearest = &region;
      least = distance;
    }
  }
  return nearest;
}

}  // namespace tinsmith::sim
