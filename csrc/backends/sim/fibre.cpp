#include "backends/sim/fibre.h"

#include <cstring>
#include <numeric>

#ifdef __APPLE__
#define TINSMITH_SWITCH_LABEL ".globl _tinsmith_switch_context\n_tinsmith_switch_context:\n"
#else
#define TINSMITH_SWITCH_LABEL                                       \
  ".globl tinsmith_switch_context\n.type tinsmith_switch_context, " \
  "%function\ntinsmith_switch_context:\n"
#endif

// Each saves the registers that a callee must keep, and returns on the other stack.
#if defined(__x86_64__)
asm(".text\n.p2align 4\n" TINSMITH_SWITCH_LABEL R"(
  pushq %rbp
  pushq %rbx
  pushq %r12
  pushq %r13
  pushq %r14
  pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15
  popq %r14
  popq %r13
  popq %r12
  popq %rbx
  popq %rbp
  ret
)");
#elif defined(__aarch64__)
asm(".text\n.p2align 4\n" TINSMITH_SWITCH_LABEL R"(
  stp x29, x30, [sp, #-160]!
  stp x19, x20, [sp, #16]
  stp x21, x22, [sp, #32]
  stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]
  stp x27, x28, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #16]
  ldp x21, x22, [sp, #32]
  ldp x23, x24, [sp, #48]
  ldp x25, x26, [sp, #64]
  ldp x27, x28, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x29, x30, [sp], #160
  ret
)");
#else
#error "tinsmith supports x86-64 and arm64"
#endif

namespace tinsmith::sim {
namespace {

constexpr size_t guard_bytes = size_t{64} << 10;
// Stacks that all began at one page offset would fight over the same cache sets.
constexpr size_t stagger_bytes = 448;
constexpr size_t staggers = 64;
constexpr size_t open_bytes = Stacks::usable_bytes + (size_t{64} << 10);
constexpr size_t stride = guard_bytes + open_bytes;

#ifdef __x86_64__
// Six registers, the address to return to, and the one that a call would have pushed.
constexpr size_t frame_bytes = 64;
constexpr size_t return_address_offset = 48;
#else
constexpr size_t frame_bytes = 160;
constexpr size_t return_address_offset = 8;
#endif

}  // namespace

Stacks::Stacks(uintptr_t wanted_address) : per_mapping_(wanted_address != 0 ? max_fibres : 1) {
  mappings_.emplace_back(per_mapping_ * stride, Mapping::Use::reserved, wanted_address);
}

std::byte* Stacks::bottom_of(unsigned stack) const {
  return mappings_[stack / per_mapping_].data() + stack % per_mapping_ * stride;
}

unsigned Stacks::take() {
  if (free_.empty()) {
    if (opened_ / per_mapping_ == mappings_.size())
      mappings_.emplace_back(stride, Mapping::Use::reserved);
    mappings_.back().open(opened_ % per_mapping_ * stride + guard_bytes, open_bytes);
    return opened_++;
  }
  const unsigned stack = free_.back();
  free_.pop_back();
  return stack;
}

void Stacks::reclaim_all() {
  if (free_.size() == opened_) return;
  free_.resize(opened_);
  std::iota(free_.begin(), free_.end(), 0);
}

bool Stacks::is_overflow(unsigned stack, const void* address) const {
  const auto guard = reinterpret_cast<uintptr_t>(bottom_of(stack));
  return reinterpret_cast<uintptr_t>(address) - guard < guard_bytes;
}

Context Stacks::start(unsigned stack, void (*body)()) {
  std::byte* top = bottom_of(stack) + stride - stack % staggers * stagger_bytes;
  std::byte* frame = top - frame_bytes;
  std::memset(frame, 0, frame_bytes);
  std::memcpy(frame + return_address_offset, static_cast<const void*>(&body), sizeof(body));
  return frame;
}

}  // namespace tinsmith::sim
