#include "backends/metal/compiler.h"

#include "args/walk.h"
#include "core/errors.h"
#include "msl/entries.h"
#include "msl/preprocessor.h"
#include "msl/signature.h"

namespace tinsmith::metal {
namespace {

constexpr const char* instance_name = "tinsmith_entry";

// Bindings, an option that macOS 15 renames, and their types.
constexpr MTLPipelineOption reflected_options = 1 | MTLPipelineOptionBufferTypeInfo;

MTLCompileOptions* compile_options(const Features& features) {
  MTLCompileOptions* options = [MTLCompileOptions new];
  // Left unset, the version follows the SDK that the program was linked with. 3.1 is given by its
  // number, which an SDK before macOS 14's has no name for.
  options.languageVersion =
      static_cast<MTLLanguageVersion>(MTLLanguageVersion3_0 + (features.has_msl_3_1() ? 1 : 0));
  // From macOS 15 this one switch stands for two: safe math, and precise functions.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  options.fastMathEnabled = NO;
#pragma clang diagnostic pop
  return options;
}

void build(id<MTLDevice> device, const Features& features, const ShaderSource& shader,
           MetalPipeline& pipeline) {
  const auto refuse = [&](const std::string& log) {
    fail(ErrorKind::compile, shader.entry, " did not compile",
         features.has_apple6
             ? ""
             : "; this GPU lacks the Apple6 family, which SIMD-group functions need",
         ":\n", log);
  };
  const msl::Unit unit(msl::preprocess(shader.text, {}));
  const msl::Entry entry = msl::select_entry(unit, shader.entry);
  pipeline.slots = msl::slots_of(unit.syntax, msl::parameters_of(unit, *entry.definition));
  std::string source = shader.text;
  std::string name = shader.entry;
  if (entry.needs_instantiation()) {
    source += text("\ntemplate [[host_name(\"", instance_name, "\")]] [[kernel]] decltype(", name,
                   ") ", name, ";\n");
    name = instance_name;
  }
  NSString* source_string = [NSString stringWithUTF8String:source.c_str()];
  if (source_string == nil) refuse("the source is not UTF-8");
  NSError* error = nil;
  id<MTLLibrary> library = [device newLibraryWithSource:source_string
                                                options:compile_options(features)
                                                  error:&error];
  if (library == nil) refuse(describe(error));
  id<MTLFunction> function = [library newFunctionWithName:@(name.c_str())];
  if (function == nil) refuse("the source has no such kernel");
  MTLComputePipelineReflection* reflection = nil;
  pipeline.state =
      [device newComputePipelineStateWithFunction:function
                                          options:shader.is_built_in ? MTLPipelineOptionNone
                                                                     : reflected_options
                                       reflection:&reflection
                                            error:&error];
  if (pipeline.state == nil) refuse(describe(error));
  describe_slots(pipeline.slots, reflection);
}

}  // namespace

std::string Features::lacking_for_bfloat() const {
  if (!has_msl_3_1()) return "macOS 14";
  return has_apple6 ? "" : "a GPU of the Apple6 family";
}

std::unique_ptr<Pipeline> compile(id<MTLDevice> device, const Features& features,
                                  const ShaderSource& shader) {
  if (shader.entry.find("bfloat") != std::string::npos && !features.lacking_for_bfloat().empty()) {
    fail(ErrorKind::device, "computing in bfloat16 on metal needs ", features.lacking_for_bfloat(),
         "; use float16 or float32, and cast on cpu");
  }
  auto pipeline = std::make_unique<MetalPipeline>();
  with_pool([&] {
    build(device, features, shader, *pipeline);
    if (pipeline->state.threadExecutionWidth != simd_width) {
      fail(ErrorKind::device, shader.entry, " needs SIMD-groups of ", int{simd_width},
           " threads, but this GPU's have ", pipeline->state.threadExecutionWidth);
    }
    pipeline->threadgroup_memory =
        static_cast<int64_t>(pipeline->state.staticThreadgroupMemoryLength);
    pipeline->max_threads = static_cast<int64_t>(pipeline->state.maxTotalThreadsPerThreadgroup);
  });
  return pipeline;
}

}  // namespace tinsmith::metal
