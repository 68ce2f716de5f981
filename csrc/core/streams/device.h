#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "args/matmul.h"
#include "args/tiles.h"
#include "core/memory/buffer_cache.h"
#include "core/op.h"
#include "core/pipelines/pipeline_cache.h"
#include "core/streams/stream.h"

namespace tinsmith {

class GuestStream;

enum class DeviceKind : uint8_t { metal, cuda, cpu, sim, meta };

inline constexpr std::array<const char*, 5> device_kind_names = {"metal", "cuda", "cpu", "sim",
                                                                 "meta"};

// What launch plans may assume. The defaults are those of an Apple GPU.
struct Limits {
  int64_t max_threads = 1024;
  // Tests lower this to imitate a pipeline that, once compiled, takes fewer threads than it
  // declares.
  int64_t max_pipeline_threads = 1024;
  int64_t threadgroup_memory = int64_t{32} << 10;
  // Along a grid's first dimension. Metal's grids count threads in 32 bits.
  int64_t max_groups = int64_t{1} << 21;
  int64_t cores = 8;
  // Threadgroups that can be made to run side by side, and to share their memory.
  int64_t max_cluster = 1;
  // Launches whose counts and offsets all stay below this index in 32 bits. The room left under
  // 2^31 lets a shader step past the end without overflow.
  int64_t narrow_index_limit = int64_t{1} << 30;
  tiles::Unit matrix_unit = tiles::simdgroup;
  bool vendor_gemm = false;
  bool has_bfloat = true;  // without it, bfloat16 can only be moved, as bits
};

using Facts = std::vector<std::pair<std::string, std::string>>;

// A back end allocates, compiles and runs commands. Devices are never destroyed.
class Device {
 public:
  Device(DeviceKind kind, int index, std::string name, int64_t cache_limit);
  virtual ~Device() = default;

  [[nodiscard]] DeviceKind kind() const { return kind_; }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  // As a `device=` spells it: "cpu", "cuda", "cuda:1".
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] bool is_cpu() const { return kind_ == DeviceKind::cpu; }
  Limits& limits() { return limits_; }
  BufferCache& buffers() { return buffers_; }
  PipelineCache& pipelines() { return pipelines_; }

  // Whether this is a GPU, real or simulated, that a parent process opened before it forked.
  [[nodiscard]] bool is_inherited() const;
  void check_process() const;
  // For what only one back end does. It checks the process too.
  void check_kind(DeviceKind wanted) const;

  // Where the calling thread's work goes.
  Stream& stream() {
    return has_guests_.load(std::memory_order_relaxed) ? scoped_stream() : own_stream();
  }
  virtual Stream& own_stream() = 0;
  // The same as `stream`, or null if that is the device's own.
  GuestStream* guest_stream() {
    return has_guests_.load(std::memory_order_relaxed) ? scoped_guest() : nullptr;
  }
  [[nodiscard]] bool has_guests() const { return has_guests_; }
  void expect_guests() { has_guests_ = true; }

  // For `tinsmith info`.
  virtual Facts facts() { return {}; }

  // A null handle means that memory has run out.
  virtual Memory allocate(int64_t bytes) = 0;
  virtual Memory allocate_host_visible(int64_t bytes) { return allocate(bytes); }
  // Queued work may still be using the buffer.
  virtual void free(const Buffer& buffer) noexcept = 0;
  // The host's memory as this device sees it, if it can.
  virtual std::optional<Memory> share_host_memory(std::byte*, int64_t) { return std::nullopt; }
  virtual void unshare_host_memory(const Memory&) noexcept {}

  virtual std::unique_ptr<Pipeline> compile(const ShaderSource& shader);
  // On `metal`: what Apple's preprocessor makes of an #if's condition, after these directives.
  virtual bool finds_true(const std::string& directives, const std::string& condition);
  // On `cpu`: the function that takes the same bindings as an op's shader.
  virtual const Pipeline& host_kernel(Op op);
  // The platform's own routine for this product, bound as (out, a, b, c, args), if it has one.
  virtual const Pipeline* vendor_gemm(Bindings) { return nullptr; }

  // Hands what finished kernels have logged to kernel_log.h, unless they do that themselves.
  virtual void collect_log() {}

  // For sharing memory with other libraries. Streams are numbered as DLPack does it.
  virtual void lend(Buffer& buffer, intptr_t other_stream);
  virtual void wait_for_other_streams() noexcept {}

 private:
  Stream& scoped_stream();
  GuestStream* scoped_guest();

  DeviceKind kind_;
  int index_;
  std::string name_;
  std::string label_;
  int fork_depth_;
  std::atomic<bool> has_guests_ = false;
  Limits limits_;
  BufferCache buffers_;
  PipelineCache pipelines_;
};

inline void append(std::string& message, const Device& device) { message += device.label(); }

}  // namespace tinsmith
