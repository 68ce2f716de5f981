// Compiles a source's kernels for the simulator, whose disk cache it shares.
#include <map>
#include <regex>

#include "classes.h"
#include "core/errors.h"
#include "core/pipelines/embedded.h"
#include "msl/entries.h"
#include "msl/preprocessor.h"

using tinsmith::ErrorKind;
using tinsmith::fail;

@implementation MTLCompileOptions
- (instancetype)init {
  self = [super init];
  _fastMathEnabled = YES;
  return self;
}
@end

@implementation DoubleKernel
- (NSUInteger)maxTotalThreadsPerThreadgroup {
  return std::min<NSUInteger>(compiled->max_threads, static_cast<NSUInteger>(metal_double::value(
                                                         "pipeline threads", 1024)));
}
// The simulator learns of threadgroup variables only as it runs.
- (NSUInteger)staticThreadgroupMemoryLength {
  return 0;
}
- (NSUInteger)threadExecutionWidth {
  return static_cast<NSUInteger>(metal_double::value("execution width", 32));
}
@end

@interface DoubleLibrary : NSObject <MTLLibrary> {
 @public
  std::map<std::string, DoubleKernel*> kernels;
}
@end

@implementation DoubleLibrary
- (id<MTLFunction>)newFunctionWithName:(NSString*)name {
  return kernels[name.UTF8String];
}
@end

namespace {

DoubleKernel* compile_kernel(const tinsmith::ShaderSource& shader) {
  const tinsmith::msl::Unit unit(tinsmith::msl::preprocess(shader.text, {}));
  const tinsmith::msl::Range head =
      tinsmith::msl::select_entry(unit, shader.entry).definition->head();
  DoubleKernel* kernel = [DoubleKernel new];
  kernel->compiled = std::make_unique<tinsmith::sim::Kernel>(shader, tinsmith::sim::Checks::on);
  kernel->uses_simdgroups =
      spell(unit.syntax[head]).find("thread_index_in_simdgroup") != std::string::npos;
  return kernel;
}

bool is_built_in(const std::string& source) {
  return std::ranges::any_of(tinsmith::shader_files(), [&](const tinsmith::EmbeddedFile& file) {
    return source.starts_with(tinsmith::text("#line 1 \"", file.path, "\"\n"));
  });
}

void check_options(MTLCompileOptions* options, const std::string& instance) {
  const NSUInteger version = options.languageVersion;
  const NSUInteger newest =
      metal_double::value("macos", 15) >= 14 ? MTLLanguageVersion3_1 : MTLLanguageVersion3_0;
  if (version < MTLLanguageVersion3_0 || version > newest)
    fail(ErrorKind::compile, "the language version is unset, or too new for this macOS");
  if (version < MTLLanguageVersion3_1 && instance.find("bfloat") != std::string::npos)
    fail(ErrorKind::compile, "unknown type name 'bfloat'");
  if (options.fastMathEnabled)
    fail(ErrorKind::compile, "fast math leaves infinities and NaN undefined");
}

}  // namespace

// The back end's own instantiation is taken off, which leaves the very source that `sim` compiles.
id<MTLLibrary> compile_library(const std::string& source, MTLCompileOptions* options) {
  static const std::regex instantiation(
      R"re(\ntemplate \[\[host_name\("(\w+)"\)\]\] \[\[kernel\]\] decltype\((.+)\) \2;\n)re");
  if (source.find("#include \"") != std::string::npos)
    fail(ErrorKind::compile, "a quoted include was not found");
  const size_t last =
      std::min(source.rfind("\ntemplate [[host_name(\"tinsmith_entry"), source.size());
  const std::string ending = source.substr(last);
  std::smatch instance;
  if (!ending.empty() && !std::regex_match(ending, instance, instantiation))
    fail(ErrorKind::compile, "a malformed instantiation");
  check_options(options, ending);

  const std::string body = source.substr(0, last);
  DoubleLibrary* library = [DoubleLibrary new];
  if (!ending.empty())
    library->kernels[instance.str(1)] = compile_kernel({body, instance.str(2), is_built_in(body)});
  const tinsmith::msl::Unit unit(tinsmith::msl::preprocess(body, {}));
  for (const tinsmith::msl::Entry& entry : find_entries(unit)) {
    if (!entry.is_generic()) library->kernels[entry.name] = compile_kernel({body, entry.name});
  }
  return library;
}
