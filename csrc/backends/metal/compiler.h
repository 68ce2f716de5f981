#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "backends/metal/objects.h"
#include "core/pipelines/shader.h"
#include "core/streams/command.h"

namespace tinsmith::metal {

// What this Mac's system and GPU offer to shaders.
struct Features {
  struct Language {
    int64_t first_macos;
    NSUInteger major;
    NSUInteger minor;
  };

  Language language;  // the newest
  bool has_apple6;    // bfloat, and shuffles across a SIMD-group
  bool has_apple7;    // simdgroup_matrix

  // Empty if nothing is.
  [[nodiscard]] std::string lacking_for_bfloat() const;
};

struct MetalPipeline final : Pipeline {
  id<MTLComputePipelineState> state;
  // Where Apple's compiler put each slot, unless it left it out.
  std::vector<std::optional<NSUInteger>> indices;
};

// Apple's run-time compiler, which keeps its own cache on disk. Any thread may call it.
class Compiler {
 public:
  explicit Compiler(id<MTLDevice> device);

  [[nodiscard]] const Features& features() const { return features_; }
  std::unique_ptr<Pipeline> compile(const ShaderSource& shader);
  bool finds_true(const std::string& directives, const std::string& condition);

 private:
  using SharedText = std::shared_ptr<const std::string>;

  id<MTLLibrary> build(const std::string& source, const std::string& what) const;
  id<MTLLibrary> build_once(const SharedText& source, const std::string& what);
  void fill(MetalPipeline& pipeline, const ShaderSource& shader);
  [[noreturn]] void refuse(const std::string& what, const std::string& log) const;

  id<MTLDevice> device_;
  Features features_;
  std::mutex mutex_;
  // All the kernels of a user's source share one compile.
  std::map<SharedText::weak_type, id<MTLLibrary>, std::owner_less<>> libraries_;
  std::map<std::string, bool> answers_;
};

}  // namespace tinsmith::metal
