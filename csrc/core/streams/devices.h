// Finding, opening and setting up devices: all that the fronts see of backends/, which implements
// it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/streams/device.h"

namespace tinsmith {

Device& cpu_device();
// By a name such as "cuda:1". A device that can't be used raises, with the reason.
Device& open_device(std::string_view name);
// Those that compute, best first.
std::vector<Device*> usable_devices();
// Each kind that has no usable device here, and why.
Facts unusable_devices();

// That of the thread's StreamScope, else TINSMITH_DEVICE, else the best one.
Device& default_device();
void set_default_device(Device& device);

namespace cpu {

// The program's own threads, by the address of its GOMP_parallel.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int threads = 0;
};
// The calling thread's ops use these in place of our pool, which would compete with them. Returns
// those that it used before.
OpenMp borrow_threads(OpenMp threads);
// Counts the calling thread. It starts as TINSMITH_NUM_THREADS, else the CPUs that we may use.
int thread_count();
void set_thread_count(int64_t count);
// Those that this CPU can run, best first.
std::vector<std::string> instruction_sets();
// It starts as TINSMITH_CPU_ISA, else the best.
void use_instruction_set(std::string_view name);

}  // namespace cpu

namespace cuda {

// The stream that queues work on a CUstream of the device's primary context. The CUstream is
// touched only during calls on it.
std::shared_ptr<Stream> adopt_stream(Device& device, void* handle);
// Raises unless the driver knows all of these bytes, and the device can reach them.
Memory adopt_memory(Device& device, uintptr_t address, int64_t bytes);
// The code that the newest NVRTC here makes for an architecture such as 90. It needs no GPU.
// Without `makes_code` it only raises the errors of the source.
std::string compile_for(const ShaderSource& shader, int architecture, bool makes_code);

}  // namespace cuda

namespace sim {

// For each built-in pipeline that has run since the last call, the lines that it reached, as
// "file:line". Only pipelines that are made after the first call take part.
using Coverage = std::map<std::string, std::set<std::string>>;
Coverage take_coverage();

}  // namespace sim

}  // namespace tinsmith
