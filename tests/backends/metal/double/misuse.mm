// Planted faults: one breach of each rule that the double enforces.
#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "backends/metal/compiler.h"
#include "classes.h"
#include "core/errors.h"

namespace {

constexpr const char* source = R"(
[[kernel, max_total_threads_per_threadgroup(64)]] void fill(device float* out [[buffer(0)]]) { *out = 1.1f; }
kernel void hoard(device float* out [[buffer(0)]]) { threadgroup float all[8193]; *out = 1.1f; }
)";

struct Scene {
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  id<MTLCommandQueue> queue = [device newCommandQueue];
  id<MTLBuffer> buffer = [device newBufferWithLength:64 options:MTLResourceStorageModeShared];
  id<MTLCommandBuffer> commands = [queue commandBuffer];
  id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];

  void set_pipeline(const char* name = "fill") const {
    const auto pipeline = tinsmith::metal::Compiler(device).compile({source, name});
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

// Looks at a counter, which orders nothing.
void finish_and_watch(S s) {
  const long before = metal_double::value("completions");
  s.finish();
  while (metal_double::value("completions") == before) std::this_thread::yield();
}

void overfill_threadgroup(S s) {
  s.set_pipeline("hoard");
  [s.encoder setBuffer:s.buffer offset:0 atIndex:0];
  s.dispatch(1, 1), s.finish(), [s.commands waitUntilCompleted];
  metal_double::validate(s.commands.error == nil, tinsmith::metal::describe(s.commands.error));
}

void release_early(S) {
  Scene scene;
  [scene.encoder endEncoding];
  scene.commands = [scene.queue commandBufferWithUnretainedReferences];
  scene.encoder = [scene.commands computeCommandEncoder];
  [scene.encoder setBuffer:scene.buffer offset:0 atIndex:0];
  scene.buffer = nil;
  scene.finish(), [scene.commands waitUntilCompleted];
  metal_double::validate(scene.commands.error == nil,
                         tinsmith::metal::describe(scene.commands.error));
}

// Complains unless the handler ran after the work, and on a thread that is not this one.
void add_handler(S s) {
  const auto seen = std::make_shared<std::pair<float, std::thread::id>>();
  id<MTLBuffer> buffer = s.buffer;
  [s.commands addCompletedHandler:^(id<MTLCommandBuffer>) {
    *seen = {*static_cast<float*>(buffer.contents), std::this_thread::get_id()};
  }];
  s.fill(0, 1, 1), s.finish(), [s.commands waitUntilCompleted];
  metal_double::validate(seen->first == 1.1F, "the handler did not follow the work");
  metal_double::validate(seen->second != std::this_thread::get_id(), "on the waiting thread");
}

const std::map<std::string, std::function<void(S)>> misuses = {
    {"nothing",
     [](S s) {
       s.fill(0, 1, 64), s.finish(), [s.commands waitUntilCompleted],
           metal_double::validate(s.first() == 1.1F, "not written");
     }},
    {"no wait",
     [](S s) {
       s.fill(0, 1, 64), s.finish(), metal_double::validate(s.first() == 1.1F, "not written");
     }},
    // These two are for a queue with a thread, and for TSan to catch.
    {"read beside the GPU",
     [](S s) {
       s.fill(0, 1, 1), finish_and_watch(s),
           metal_double::validate(s.first() == 1.1F, "not written");
     }},
    {"write beside the GPU",
     [](S s) {
       s.fill(0, 1, 1), finish_and_watch(s), *static_cast<float*>(s.buffer.contents) = 0;
     }},
    {"handler", add_handler},
    {"late handler",
     [](S s) {
       s.finish(), [s.commands addCompletedHandler:^(id<MTLCommandBuffer>){
                   }];
     }},
    {"threadgroup memory", overfill_threadgroup},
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
    {"early release", release_early},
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

extern "C" void ts_double_autorelease_without_pool() {
  static_cast<void>(MTLCreateSystemDefaultDevice().name);
}
