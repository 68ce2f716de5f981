// The part of CUDA's driver API that we use, declared here so that a build needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "backends/cuda/toolkit.h"

namespace tinsmith::cuda {

using Result = int;
using Handle = void*;
using Address = unsigned long long;

inline constexpr Result success = 0;
inline constexpr Result out_of_memory = 2;
inline constexpr Result stub_library = 34;
inline constexpr Result no_device = 100;
inline constexpr Result not_found = 500;
inline constexpr Result not_ready = 600;

enum DeviceAttribute : int {
  max_threads_per_block = 1,
  max_grid_width = 5,
  multiprocessor_count = 16,
  capability_major = 75,
  capability_minor = 76,
  max_shared_memory_on_request = 97,
};

enum PointerAttribute : int {
  memory_type = 2,
  memory_is_managed = 8,
  memory_device = 9,
  range_start = 11,
  range_size = 12,
};

inline constexpr unsigned device_memory_type = 2;

// Their handles, which are also DLPack's numbers for them.
inline constexpr intptr_t legacy_default_stream = 1;
inline constexpr intptr_t per_thread_stream = 2;

// NOLINTNEXTLINE(performance-no-int-to-ptr)
inline Handle as_handle(intptr_t number) { return reinterpret_cast<Handle>(number); }

inline constexpr int function_max_threads = 0;
inline constexpr int function_shared_bytes = 1;
inline constexpr int function_max_bound_shared_bytes = 8;
inline constexpr int function_takes_large_clusters = 14;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned host_memory_mapped = 2;

inline constexpr unsigned non_blocking_stream = 1;
inline constexpr int relaxed_capture = 2;
inline constexpr unsigned destructor_without_sync = 1;
inline constexpr unsigned move_references = 1;
inline constexpr int cluster_dimension = 4;
inline constexpr int programmatic_serialization = 6;
// Edges of a graph have data from this version on.
inline constexpr int version_with_edge_data = 12030;

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

inline LaunchAttribute cluster_of(uint32_t groups) {
  return {cluster_dimension, {static_cast<int>(groups), 1, 1}};
}

struct LaunchConfig {
  std::array<uint32_t, 3> groups;
  std::array<uint32_t, 3> threads;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct KernelNode {
  Handle function;
  std::array<uint32_t, 3> groups;
  std::array<uint32_t, 3> threads;
  unsigned shared_bytes;
  void** parameters;
  std::array<void*, 3> unused{};
};

struct EdgeData {
  uint8_t from_port;
  uint8_t to_port;
  uint8_t type;
  std::array<uint8_t, 5> reserved{};
};

inline constexpr EdgeData programmatic_edge = {1, 0, 1};

struct Driver {
  // Null in a driver from before `since`. One too old for us is then refused by its version.
  [[nodiscard]] SharedLibrary::Symbol find(const char* symbol,
                                           int since = oldest_major_version * 1000) const;

  SharedLibrary library;
  Result (*init)(unsigned flags) = library.find("cuInit");
  Result (*version)(int* version) = library.find("cuDriverGetVersion");
  Result (*error_string)(Result result, const char** text) = library.find("cuGetErrorString");
  Result (*device_count)(int* count) = find("cuDeviceGetCount");
  Result (*device_get)(int* device, int ordinal) = find("cuDeviceGet");
  Result (*device_name)(char* name, int length, int device) = find("cuDeviceGetName");
  Result (*device_attribute)(int* value, DeviceAttribute attribute,
                             int device) = find("cuDeviceGetAttribute");
  Result (*device_memory)(size_t* bytes, int device) = find("cuDeviceTotalMem_v2");
  Result (*retain_primary_context)(Handle* context, int device) = find("cuDevicePrimaryCtxRetain");
  Result (*current_context)(Handle* context) = find("cuCtxGetCurrent");
  Result (*set_context)(Handle context) = find("cuCtxSetCurrent");
  Result (*synchronize_context)() = find("cuCtxSynchronize");
  Result (*allocate)(Address* address, size_t bytes) = find("cuMemAlloc_v2");
  Result (*free)(Address address) = find("cuMemFree_v2");
  Result (*allocate_pinned)(void** data, size_t bytes, unsigned flags) = find("cuMemHostAlloc");
  Result (*pinned_address)(Address* address, void* data,
                           unsigned flags) = find("cuMemHostGetDevicePointer_v2");
  Result (*copy_to_device)(Address target, const void* source, size_t bytes,
                           Handle stream) = find("cuMemcpyHtoDAsync_v2");
  Result (*copy_to_host)(void* target, Address source, size_t bytes,
                         Handle stream) = find("cuMemcpyDtoHAsync_v2");
  Result (*create_stream)(Handle* stream, unsigned flags) = find("cuStreamCreate");
  Result (*synchronize_stream)(Handle stream) = find("cuStreamSynchronize");
  Result (*query_stream)(Handle stream) = find("cuStreamQuery");
  Result (*stream_wait_event)(Handle stream, Handle event,
                              unsigned flags) = find("cuStreamWaitEvent");
  Result (*stream_context)(Handle stream, Handle* context) = find("cuStreamGetCtx");
  Result (*stream_id)(Handle stream, unsigned long long* id) = find("cuStreamGetId");
  Result (*capture_info)(Handle stream, int* status, uint64_t* id, Handle* graph, void* nodes,
                         size_t* count) = find("cuStreamGetCaptureInfo_v2");
  Result (*create_user_object)(Handle* object, void* data, void (*destroy)(void* data),
                               unsigned references, unsigned flags) = find("cuUserObjectCreate");
  Result (*retain_user_object)(Handle graph, Handle object, unsigned count,
                               unsigned flags) = find("cuGraphRetainUserObject");
  Result (*exchange_capture_mode)(int* mode) = find("cuThreadExchangeStreamCaptureMode");
  Result (*pointer_attributes)(unsigned count, PointerAttribute* names, void** values,
                               Address address) = find("cuPointerGetAttributes");
  Result (*destroy_event)(Handle event) = find("cuEventDestroy_v2");
  Result (*create_event)(Handle* event, unsigned flags) = find("cuEventCreate");
  Result (*record_event)(Handle event, Handle stream) = find("cuEventRecord");
  Result (*query_event)(Handle event) = find("cuEventQuery");
  Result (*synchronize_event)(Handle event) = find("cuEventSynchronize");
  Result (*load_module)(Handle* module, const void* image) = find("cuModuleLoadData");
  Result (*unload_module)(Handle module) = find("cuModuleUnload");
  Result (*module_function)(Handle* function, Handle module,
                            const char* name) = find("cuModuleGetFunction");
  Result (*module_global)(Address* address, size_t* bytes, Handle module,
                          const char* name) = find("cuModuleGetGlobal_v2");
  Result (*function_attribute)(int* value, int attribute,
                               Handle function) = find("cuFuncGetAttribute");
  Result (*set_function_attribute)(Handle function, int attribute,
                                   int value) = find("cuFuncSetAttribute");
  Result (*largest_cluster)(int* size, Handle function, const LaunchConfig* config) =
      find("cuOccupancyMaxPotentialClusterSize");
  Result (*launch)(const LaunchConfig* config, Handle function, void** parameters,
                   void** extra) = find("cuLaunchKernelEx");
  Result (*elapsed_time)(float* milliseconds, Handle start,
                         Handle end) = find("cuEventElapsedTime");
  Result (*begin_capture)(Handle stream, int mode) = find("cuStreamBeginCapture_v2");
  Result (*end_capture)(Handle stream, Handle* graph) = find("cuStreamEndCapture");
  Result (*create_graph)(Handle* graph, unsigned flags) = find("cuGraphCreate");
  Result (*destroy_graph)(Handle graph) = find("cuGraphDestroy");
  Result (*add_kernel_node)(Handle* node, Handle graph, const Handle* after, size_t count,
                            const KernelNode* kernel) = find("cuGraphAddKernelNode_v2");
  Result (*set_node_attribute)(Handle node, int attribute,
                               const void* value) = find("cuGraphKernelNodeSetAttribute");
  Result (*add_child_node)(Handle* node, Handle graph, const Handle* after, size_t count,
                           Handle child) = find("cuGraphAddChildGraphNode");
  Result (*add_edges)(Handle graph, const Handle* from, const Handle* to, const EdgeData* data,
                      size_t count) = find("cuGraphAddDependencies_v2", version_with_edge_data);
  Result (*instantiate_graph)(Handle* executable, Handle graph,
                              unsigned long long flags) = find("cuGraphInstantiateWithFlags");
  Result (*update_kernel_node)(Handle executable, Handle node, const KernelNode* kernel) =
      find("cuGraphExecKernelNodeSetParams_v2");
  Result (*update_child_node)(Handle executable, Handle node,
                              Handle child) = find("cuGraphExecChildGraphNodeSetParams");
  Result (*launch_graph)(Handle executable, Handle stream) = find("cuGraphLaunch");
  Result (*destroy_executable)(Handle executable) = find("cuGraphExecDestroy");
};

// Whether libcuda is on this machine. Raises if it lacks a function.
bool load_driver();
const Driver& driver();

[[noreturn]] void fail_with(Result result, const char* doing);

inline void check(Result result, const char* doing) {
  if (result != success) fail_with(result, doing);
}

Handle create_event();

// A device's primary context, which PyTorch and CuPy use too. It is made on first use.
class Context {
 public:
  explicit Context(int device) : device_(device) {}
  Handle get();
  [[nodiscard]] bool is_first_device() const { return device_ == 0; }

 private:
  int device_;
  std::once_flag once_;
  Handle handle_ = nullptr;
};

// From now on, no call of ours spoils a capture that the program has under way.
void expect_captures();

// Makes a context current for a while. Other libraries take their device from the thread's context,
// so it is put back, unless there was none and ours is the device that they would pick anyway.
class CurrentContext {
 public:
  explicit CurrentContext(Context& context);
  ~CurrentContext();
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;

 private:
  Handle displaced_ = nullptr;
  bool restores_ = false;
  int capture_mode_ = relaxed_capture;  // the thread's own, while ours is in its place
};

}  // namespace tinsmith::cuda
