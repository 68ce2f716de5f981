#include "backends/metal/compiler.h"

#include "args/walk.h"
#include "backends/metal/reflection.h"
#include "core/errors.h"
#include "msl/entries.h"
#include "msl/preprocessor.h"
#include "msl/signature.h"

namespace tinsmith::metal {
namespace {

constexpr const char* instance_name = "tinsmith_entry";

// Bindings, an option that macOS 15 renames, and their types.
constexpr MTLPipelineOption reflected_options = 1 | MTLPipelineOptionBufferTypeInfo;

// macOS 26 calls itself 16 to a program that was linked with an older SDK.
constexpr Features::Language languages[] = {
    {27, 4, 1}, {16, 4, 0}, {15, 3, 2}, {14, 3, 1}, {0, 3, 0}};

Features::Language newest_language() {
  const int64_t macos = macos_version();
  return *std::ranges::find_if(
      languages, [&](const Features::Language& each) { return each.first_macos <= macos; });
}

MTLCompileOptions* compile_options(const Features::Language& language) {
  MTLCompileOptions* options = [MTLCompileOptions new];
  // Left unset, the version follows the SDK that the program was linked with. It is given by its
  // number, which an older SDK has no name for.
  options.languageVersion = static_cast<MTLLanguageVersion>(language.major << 16 | language.minor);
  // From macOS 15 this one switch stands for two: safe math, and precise functions.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  options.fastMathEnabled = NO;
#pragma clang diagnostic pop
  return options;
}

}  // namespace

std::string Features::lacking_for_bfloat() const {
  if (language.first_macos < 14) return "macOS 14";
  return has_apple6 ? "" : "a GPU of the Apple6 family";
}

Compiler::Compiler(id<MTLDevice> device)
    : device_(device),
      features_{newest_language(), [device supportsFamily:MTLGPUFamilyApple6] != NO,
                [device supportsFamily:MTLGPUFamilyApple7] != NO} {}

void Compiler::refuse(const std::string& what, const std::string& log) const {
  fail(ErrorKind::compile, what, " did not compile",
       features_.has_apple6 ? ""
                            : "; this GPU lacks the Apple6 family, which SIMD-group functions need",
       ":\n", log);
}

id<MTLLibrary> Compiler::build(const std::string& source, const std::string& what) const {
  NSString* string = [NSString stringWithUTF8String:source.c_str()];
  if (string == nil) refuse(what, "the source is not UTF-8");
  NSError* error = nil;
  id<MTLLibrary> library = [device_ newLibraryWithSource:string
                                                 options:compile_options(features_.language)
                                                   error:&error];
  if (library == nil) refuse(what, describe(error));
  return library;
}

id<MTLLibrary> Compiler::build_once(const SharedText& source, const std::string& what) {
  std::unique_lock lock(mutex_);
  std::erase_if(libraries_, [](const auto& entry) { return entry.first.expired(); });
  if (const auto found = libraries_.find(source); found != libraries_.end()) return found->second;
  lock.unlock();
  id<MTLLibrary> library = build(*source, what);
  lock.lock();
  return libraries_[source] = library;
}

void Compiler::fill(MetalPipeline& pipeline, const ShaderSource& shader) {
  const msl::Unit unit(msl::preprocess(shader.text, {}));
  const msl::Entry entry = msl::select_entry(unit, shader.entry);
  pipeline.slots = msl::slots_of(unit.syntax, msl::parameters_of(unit, *entry.definition));

  const AsWritten& written = shader.as_written;
  const bool is_users = written.text != nullptr;
  std::string name = is_users ? written.function : entry.needs_instantiation() ? "" : shader.entry;
  const std::string& source = is_users ? *written.text : shader.text;
  id<MTLLibrary> library = nil;
  if (name.empty()) {
    name = instance_name;
    library = build(text(source, "\ntemplate [[host_name(\"", name, "\")]] [[kernel]] decltype(",
                         shader.entry, ") ", shader.entry, ";\n"),
                    shader.entry);
  } else {
    library = is_users ? build_once(written.text, shader.entry) : build(source, shader.entry);
  }

  NSError* error = nil;
  id<MTLFunction> function = [library newFunctionWithName:@(name.c_str())];
  if (function == nil) refuse(shader.entry, "the source has no such kernel");
  if (function.functionConstantsDictionary.count > 0) {
    function = [library newFunctionWithName:@(name.c_str())
                             constantValues:constant_values(function, shader)
                                      error:&error];
    if (function == nil) refuse(shader.entry, describe(error));
  }
  MTLComputePipelineReflection* reflection = nil;
  pipeline.state = [device_
      newComputePipelineStateWithFunction:function
                                  options:is_users ? reflected_options : MTLPipelineOptionNone
                               reflection:&reflection
                                    error:&error];
  if (pipeline.state == nil) refuse(shader.entry, describe(error));
  if (is_users) return describe_slots(pipeline, reflection, shader);
  for (const Slot& slot : pipeline.slots) pipeline.indices.emplace_back(slot.index);
}

std::unique_ptr<Pipeline> Compiler::compile(const ShaderSource& shader) {
  if (shader.entry.find("bfloat") != std::string::npos && !features_.lacking_for_bfloat().empty()) {
    fail(ErrorKind::device, "computing in bfloat16 on metal needs ", features_.lacking_for_bfloat(),
         "; use float16 or float32, and cast on cpu");
  }
  auto pipeline = std::make_unique<MetalPipeline>();
  with_pool([&] {
    fill(*pipeline, shader);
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

// Metal shows no preprocessed text, but it does show which kernels a source has.
bool Compiler::finds_true(const std::string& directives, const std::string& condition) {
  const std::string probe =
      text(directives, "#if ", condition,
           "\nkernel void tinsmith_true() {}\n#else\nkernel void tinsmith_false() {}\n#endif\n");
  std::unique_lock lock(mutex_);
  if (const auto found = answers_.find(probe); found != answers_.end()) return found->second;
  lock.unlock();
  const bool answer = with_pool([&] {
    id<MTLLibrary> library = build(probe, "the condition");
    return [library newFunctionWithName:[NSString stringWithUTF8String:"tinsmith_true"]] != nil;
  });
  lock.lock();
  return answers_[probe] = answer;
}

}  // namespace tinsmith::metal
