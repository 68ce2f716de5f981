// What the simulator and a shader compiled for it know of each other. Both read this header.
#pragma once

namespace sim_abi {

// Called once for all the lanes that have met: bit i of `active` says that slots[i] is there.
// Returns null, or what went wrong.
using Combine = const char* (*)(void* const* slots, unsigned active);

struct Site {
  const char* file;
  int line;
};

// The calls that suspend a thread return once it may go on; `fault` never returns.
struct Runtime {
  void (*threadgroup_barrier)(Site site);
  void (*meet_simdgroup)(Site site, Combine combine, void* slot);
  void (*declare_threadgroup_memory)(void* address, unsigned long bytes);
  void (*fault)(Site site, const char* what);
};

struct Thread {
  unsigned member[3];
  unsigned members[3];
  unsigned group[3];
  unsigned groups[3];
};

struct Module {
  void (*run_thread)(const void* const* slots, const Thread* thread);
  unsigned max_threads;
  const Runtime** runtime;
  unsigned alignments[31];  // of what each buffer slot points to
};

}  // namespace sim_abi
