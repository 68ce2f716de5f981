// Planted faults: one breach of each rule that the double enforces.
#include <functional>
#include <map>
#include <vector>

#include "backends/metal/compiler.h"
#include "classes.h"
#include "core/errors.h"

namespace {

constexpr const char* source = R"(
[[kernel, max_total_threads_per_threadgroup(64)]] void fill(device float* out [[buffer(0)]]) { *out = 1.0f; }
)";

struct Scene {
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  id<MTLCommandQueue> queue = [device newCommandQueue];
  id<MTLBuffer> buffer = [device newBufferWithLength:64 options:MTLResourceStorageModeShared];
  id<MTLCommandBuffer> commands = [queue commandBuffer];
  id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];

  void set_pipeline() const {
    const auto pipeline = tinsmith::metal::compile(device, {15, true, true}, {source, "fill"});
    [encoder setComputePipelineState:static_cast<tinsmith::metal::MetalPipeline&>(*pipeline).state];
  }

  void dispatch(NSUInteger groups, NSUInteger threads) const {
    [encoder dispatchThreadgroups:MTLSizeMake(groups, 1, 1)
            threadsPerThreadgroup:MTLSizeMake(threads, 1, 1)];
  }

  void fill(NSUInteger offset, NSUInteger groups, NSUInteger threads) const {
    set_pipeline();
    [encoder setBuffer:buffer offset:offset atIndex:0];
    dispatch(groups, threads);
  }

  void blit(NSUInteger size) const {
    [encoder endEncoding];
    [[commands blitCommandEncoder] copyFromBuffer:buffer
                                     sourceOffset:0
                                         toBuffer:buffer
                                destinationOffset:32
                                             size:size];
  }

  void compile(const char* text, MTLLanguageVersion version, BOOL fast) const {
    MTLCompileOptions* options = [MTLCompileOptions new];
    options.languageVersion = version;
    options.fastMathEnabled = fast;
    compile_library(text, options);
  }

  void finish() const {
    [encoder endEncoding];
    [commands commit];
  }

  [[nodiscard]] float first() const { return *static_cast<float*>(buffer.contents); }
};

using S = const Scene&;

const std::map<std::string, std::function<void(S)>> misuses = {
    {"nothing",
     [](S s) {
       s.fill(0, 1, 64), s.finish(), [s.commands waitUntilCompleted],
           metal_double::validate(s.first() == 1, "not written");
     }},
    {"no wait",
     [](S s) {
       s.fill(0, 1, 64), s.finish(), metal_double::validate(s.first() == 1, "not written");
     }},
    {"ended encoder", [](S s) { [s.encoder endEncoding], s.set_pipeline(); }},
    {"second encoder", [](S s) { [s.commands computeCommandEncoder]; }},
    {"commit while encoding", [](S s) { [s.commands commit]; }},
    {"commit twice", [](S s) { s.finish(), [s.commands commit]; }},
    {"wait before commit", [](S s) { [s.commands waitUntilCompleted]; }},
    {"no pipeline", [](S s) { s.dispatch(1, 1); }},
    {"unbound slot", [](S s) { s.set_pipeline(), s.dispatch(1, 1); }},
    {"slot 31", [](S s) { [s.encoder setBuffer:s.buffer offset:0 atIndex:31]; }},
    {"offset outside", [](S s) { s.fill(64, 1, 1); }},
    {"offset misaligned", [](S s) { s.fill(2, 1, 1); }},
    {"large setBytes",
     [](S s) { [s.encoder setBytes:std::vector<char>(4097).data() length:4097 atIndex:0]; }},
    {"too many threads", [](S s) { s.fill(0, 1, 65); }},
    {"empty grid", [](S s) { s.fill(0, 0, 1); }},
    {"wide grid", [](S s) { s.fill(0, 1 << 26, 64); }},
    {"odd blit", [](S s) { s.blit(3); }},
    {"long blit", [](S s) { s.blit(36); }},
    {"empty buffer", [](S s) { [s.device newBufferWithLength:0 options:0]; }},
    {"huge buffer",
     [](S s) { [s.device newBufferWithLength:s.device.maxBufferLength + 1 options:0]; }},
    {"4 KB pages",
     [](S s) {
       [s.device newBufferWithBytesNoCopy:nullptr length:4096 options:0 deallocator:nil];
     }},
    {"quoted include", [](S s) { s.compile("#include \"a.h\"", MTLLanguageVersion3_0, NO); }},
    {"no version", [](S s) { s.compile("", MTLLanguageVersion{}, NO); }},
    {"fast math", [](S s) { s.compile("", MTLLanguageVersion3_0, YES); }},
    {"full queue",
     [](S s) {
       for (int count = 0; count <= 64; ++count) [[s.queue commandBuffer] commit];
     }},
};

}  // namespace

// What the double said, or an empty string.
extern "C" const char* ts_double_misuse(const char* name) {
  static std::string complaint;
  complaint.clear();
  try {
    tinsmith::metal::with_pool([&] { misuses.at(name)(Scene()); });
  } catch (const tinsmith::Error& error) {
    complaint = error.what();
  }
  return complaint.c_str();
}

// Leaks, as any call into Metal outside a pool does.
extern "C" void ts_double_autorelease_without_pool() {
  static_cast<void>(MTLCreateSystemDefaultDevice().name);
}
