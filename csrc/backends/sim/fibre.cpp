#include "backends/sim/fibre.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>

#include "core/errors.h"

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

constexpr size_t stack_bytes = size_t{256} << 10;
constexpr size_t guard_bytes = size_t{64} << 10;

#ifdef __x86_64__
// Six registers, the address to return to, and the one that a call would have pushed.
constexpr size_t frame_bytes = 64;
constexpr size_t return_address_offset = 48;
#else
constexpr size_t frame_bytes = 160;
constexpr size_t return_address_offset = 8;
#endif

std::byte* map_stack() {
  void* mapped = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (mapped == MAP_FAILED) fail(ErrorKind::memory, "sim: there is no memory for a thread's stack");
  mprotect(mapped, guard_bytes, PROT_NONE);
  return static_cast<std::byte*>(mapped);
}

// Stacks that all began at one page offset would fight over the same cache sets.
size_t next_stagger() {
  static std::atomic<size_t> stacks = 0;
  return stacks++ % 64 * 448;
}

}  // namespace

Stack::Stack() : memory_(map_stack()), top_(memory_ + stack_bytes - next_stagger()) {}

Stack::~Stack() { munmap(memory_, stack_bytes); }

Context Stack::start(void (*body)()) {
  std::byte* frame = top_ - frame_bytes;
  std::memset(frame, 0, frame_bytes);
  std::memcpy(frame + return_address_offset, static_cast<const void*>(&body), sizeof(body));
  return frame;
}

}  // namespace tinsmith::sim
