// What the simulator and a shader compiled for it know of each other. Both read this header.
#pragma once

#include "abi.h"

namespace sim_abi {

// Called once for all the lanes that have met: bit i of `active` says that slots[i] is there.
// Returns null, or what went wrong.
using Combine = const char* (*)(void* const* slots, unsigned active);

struct Site {
  const char* file;
  int line;
};

enum class Access : unsigned { read, write, atomic_read, atomic_write };

// All ones is NaN in every float type, so what nothing wrote shows even where it is not caught.
constexpr unsigned char usual_undefined_byte = 0xff;

// The calls that suspend a thread return once it may go on; `fault` never returns.
struct Runtime {
  // `fences` holds the barrier's mem_flags: 1 for device, 2 for threadgroup and 4 for texture
  // memory.
  void (*threadgroup_barrier)(Site site, unsigned fences);
  void (*meet_simdgroup)(Site site, Combine combine, void* slot);
  // This threadgroup's memory for the variable that `key` stands for, aligned to at least 64 bytes.
  void* (*threadgroup_variable)(const void* key, const char* name, unsigned long bytes,
                                unsigned long element_bytes);
  // Comes before an access that the compiler's own hooks must not judge, such as an atomic one.
  void (*access)(const void* address, unsigned long bytes, Access kind);
  void (*fault)(Site site, const char* what);
  // A fault that concerns the argument whose memory starts at `address`.
  void (*fault_in)(const void* address, const char* what);
  void (*bad_index)(long index, long size, const char* of);
  // What to fill an undefined value with: a variable, or else a shuffle's from an inactive lane.
  unsigned char (*undefined_byte)(Site site, const char* variable, unsigned lane);

  // Of 8 by 8 by 8.
  void (*count_products)(long count);
  void (*log)(const msl_abi::LogRecord* record);
  void (*fence)(unsigned fences, bool reaches_device);
  // In its threadgroup.
  unsigned (*thread_index)();
  // Whether cooperative tensors lie otherwise than on an M5.
  bool (*has_other_layout)();

  // How far a thread has come, which tells which lanes have diverged and which are behind. A scope
  // is one call of a function or one turn of a loop. `position` grows along the source.
  void (*enter_scope)(bool may_meet);
  void (*leave_scope)();
  void (*reach_statement)(unsigned position, Site site);
};

// The calls that sim_hooks.h makes in a checked shader.
struct Sanitizer {
  // Those of all the threads. Their accesses need no check.
  const void* stacks;
  unsigned long stack_bytes;
  void (*access)(const void* address, unsigned long bytes, Access kind);
  void (*misaligned)(const void* address, unsigned long alignment);
  void (*bad_index)(long index, const char* array_type);
  void (*fault)(Site site, const char* what);
};

struct Thread {
  unsigned member[3];
  unsigned members[3];
  unsigned group[3];
  const msl_abi::Grid* grid;
};

struct Module {
  // For each slot: a buffer's or threadgroup memory's address, or that of a msl_abi::Texture.
  void (*run_thread)(const void* const* slots, const Thread* thread);
  unsigned max_threads;
  const Runtime** runtime;
  const msl_abi::SlotType* slot_types;
};

}  // namespace sim_abi
