// Compiles a source's kernels for the simulator, whose disk cache it shares.
#include <cstring>
#include <map>
#include <regex>

#include "classes.h"
#include "core/errors.h"
#include "core/pipelines/embedded.h"
#include "msl/entries.h"
#include "msl/preprocessor.h"
#include "msl/specialize.h"

using tinsmith::ErrorKind;
using tinsmith::fail;
namespace msl = tinsmith::msl;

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

@interface MTLFunctionConstant () {
 @public
  tinsmith::DType element;
  size_t width;
}
@property(nonatomic) NSString* name;
@property(nonatomic) NSUInteger index;
@end

@implementation MTLFunctionConstant
- (MTLDataType)type {
  return data_type(element, static_cast<int64_t>(width));
}
@end

@interface MTLFunctionConstantValues () {
 @public
  msl::ConstantValues values;
  std::map<NSUInteger, MTLDataType> types;
}
@end

@implementation MTLFunctionConstantValues
- (void)setConstantValue:(const void*)value type:(MTLDataType)type atIndex:(NSUInteger)index {
  types[index] = type;
  std::vector<tinsmith::Scalar>& scalars = values[static_cast<int64_t>(index)] = {};
  for (auto element = tinsmith::DType{}; element != tinsmith::DType::float64;
       element = static_cast<tinsmith::DType>(static_cast<int>(element) + 1)) {
    const NSUInteger last_lane = type - data_type(element, 1);
    const auto size = static_cast<size_t>(size_of(element));
    for (NSUInteger lane = 0; last_lane < 4 && lane <= last_lane; ++lane) {
      uint64_t bits = 0;
      std::memcpy(&bits, static_cast<const std::byte*>(value) + lane * size, size);
      scalars.push_back(tinsmith::Scalar::from_bits(element, bits));
    }
  }
}
@end

@interface DoubleLibrary : NSObject <MTLLibrary> {
 @public
  std::optional<msl::Unit> unit;
  std::string built_in_source;                 // if it is one
  std::map<std::string, std::string> entries;  // by the names that Metal gives them
  std::map<std::string, id> constants;
}
@end

@interface DoubleFunction : NSObject <MTLFunction> {
 @public
  DoubleLibrary* library;
  std::string entry;
  std::optional<msl::ConstantValues> values;
}
@end

@implementation DoubleFunction
- (NSDictionary<NSString*, MTLFunctionConstant*>*)functionConstantsDictionary {
  return make_dictionary(library->constants);
}
@end

@implementation DoubleLibrary
- (id<MTLFunction>)newFunctionWithName:(NSString*)name {
  const auto found = entries.find(name.UTF8String);
  if (found == entries.end()) return nil;
  DoubleFunction* function = [DoubleFunction new];
  function->library = self;
  function->entry = found->second;
  return function;
}

- (id<MTLFunction>)newFunctionWithName:(NSString*)name
                        constantValues:(MTLFunctionConstantValues*)given
                                 error:(__autoreleasing NSError**)error {
  for (const auto& entry : constants) {
    MTLFunctionConstant* constant = entry.second;
    const auto type = given->types.find(constant.index);
    if (type == given->types.end() || type->second == constant.type) continue;
    *error = make_error("the value of " + entry.first + " has another type");
    return nil;
  }
  auto* function = static_cast<DoubleFunction*>([self newFunctionWithName:name]);
  if (function != nil) function->values = given->values;
  return function;
}
@end

namespace {

// Some of what Apple's compiler defines and tinsmith's preprocessor does not.
msl::SourceOptions apples_macros(NSUInteger version) {
  const NSUInteger number = (version >> 16) * 100 + (version & 0xffff) * 10;
  msl::SourceOptions options = {.defines = {{"__METAL_VERSION__", tinsmith::text(number)},
                                            {"__HAVE_SIMDGROUP_MATRIX__", "1"},
                                            {"__has_builtin(name)", "HAS##name"},
                                            {"HAS__builtin_expect", "1"},
                                            {"METAL_MAX_BUFFERS", "31"}}};
  if (number >= 400) options.defines.emplace_back("__HAVE_TENSOR__", "1");
  return options;
}

MTLFunctionConstant* describe_constant(const msl::Unit& unit, const msl::FunctionConstant& found) {
  // In the order of DType.
  static constexpr std::array names = {"bool",   "char", "short", "int",  "long",   "uchar",
                                       "ushort", "uint", "ulong", "half", "bfloat", "float"};
  std::string type = found.type;
  for (const msl::Declaration& alias : unit.declarations) {
    if (alias.name != type) continue;
    const bool is_typedef = unit.syntax[alias.whole.begin] == "typedef";
    type = unit.syntax[is_typedef ? alias.name_token - 1 : alias.name_token + 2].text;
  }
  MTLFunctionConstant* constant = [MTLFunctionConstant new];
  constant.name = [NSString stringWithUTF8String:found.name.c_str()];
  constant.index = found.index;
  const bool is_vector = type.back() >= '2' && type.back() <= '4';
  constant->width = is_vector ? static_cast<size_t>(type.back() - '0') : 1;
  if (is_vector) type.pop_back();
  for (size_t element = 0; element < names.size(); ++element) {
    if (type != names[element] && type != tinsmith::dtype_table[element].shader_type) continue;
    constant->element = static_cast<tinsmith::DType>(element);
    return constant;
  }
  fail(ErrorKind::compile, "the double has no function constants of type ", found.type);
}

bool is_built_in(const std::string& source) {
  return std::ranges::any_of(tinsmith::shader_files(), [&](const tinsmith::EmbeddedFile& file) {
    const std::string start = tinsmith::text("#line 1 \"", file.path, "\"\n");
    return source.starts_with(start) ||
           source.starts_with(tinsmith::with_needed_macros(start, tinsmith::cooperative_unit_name));
  });
}

// A matmul2d that does not compile, or that takes the wrong rows of its left factor.
std::string as_this_mac_runs_it(const std::string& source) {
  if (!source.starts_with(tinsmith::text("#define ", tinsmith::matmul2d_macro))) return source;
  if (metal_double::should_fail("matmul2d"))
    fail(ErrorKind::compile, "no member named 'tensor_ops'");
  if (metal_double::value("wrong matmul2d") == 0) return source;
  constexpr std::string_view right = "fill<true>(left, a, r, first);";
  return std::string(source).replace(source.find(right), right.size(),
                                     "fill<true>(left, a, 0, first);");
}

void check_options(MTLCompileOptions* options, const std::string& instance) {
  const NSUInteger version = options.languageVersion;
  const long macos = metal_double::value("macos", 15);
  const NSUInteger newest = macos >= 16
                                ? (4 << 16) + (macos >= 27 ? 1 : 0)
                                : MTLLanguageVersion3_0 + static_cast<NSUInteger>(macos - 13);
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
  const size_t last =
      std::min(source.rfind("\ntemplate [[host_name(\"tinsmith_entry"), source.size());
  const std::string ending = source.substr(last);
  std::smatch instance;
  if (!ending.empty() && !std::regex_match(ending, instance, instantiation))
    fail(ErrorKind::compile, "a malformed instantiation");
  check_options(options, ending);

  const std::string body = as_this_mac_runs_it(source.substr(0, last));
  DoubleLibrary* library = [DoubleLibrary new];
  if (is_built_in(body)) library->built_in_source = body;
  const msl::Unit& unit =
      library->unit.emplace(msl::preprocess(body, apples_macros(options.languageVersion)));
  for (const msl::Entry& entry : find_entries(unit)) {
    if (entry.is_generic()) continue;
    const std::string plain = entry.definition->qualified_name();
    if (!ending.empty() && plain + spell(entry.template_arguments) == instance.str(2))
      fail(ErrorKind::compile, "duplicate explicit instantiation of ", instance.str(2));
    const bool is_renamed =
        unit.syntax.attribute(entry.declaration->head(), "host_name").has_value();
    library->entries[is_renamed ? entry.name : plain] = entry.name;
  }
  if (!ending.empty()) library->entries[instance.str(1)] = instance.str(2);
  for (const msl::FunctionConstant& constant : find_function_constants(unit))
    library->constants[constant.name] = describe_constant(unit, constant);
  metal_double::add("libraries");
  return library;
}

DoubleKernel* compile_function(id<MTLFunction> made) {
  auto* function = static_cast<DoubleFunction*>(made);
  DoubleLibrary* library = function->library;
  metal_double::validate(function->values || library->constants.empty(),
                         "a function with constants must be specialized");
  const msl::Unit& unit = *library->unit;
  const msl::Declaration& definition = *select_entry(unit, function->entry).definition;
  const msl::Specialization special =
      library->built_in_source.empty()
          ? specialize(unit, function->entry, function->values.value_or(msl::ConstantValues()))
          : msl::Specialization{{library->built_in_source, function->entry, true}};
  DoubleKernel* kernel = [DoubleKernel new];
  kernel->compiled =
      std::make_shared<tinsmith::sim::Kernel>(special.shader, tinsmith::sim::Checks::on);
  kernel->uses_simdgroups =
      spell(unit.syntax[definition.head()]).find("thread_index_in_simdgroup") != std::string::npos;
  std::vector<tinsmith::Slot>& slots = kernel->compiled->slots;
  kernel->is_switched_off = special.is_switched_off;
  kernel->is_switched_off.resize(slots.size());
  if (std::ranges::count(special.is_switched_off, true) == 0) return kernel;
  // Indices are given out before any constant has a value.
  for (const msl::Parameter& parameter : parameters_of(unit, definition)) {
    const auto slot = std::ranges::find(slots, parameter.slot.name, &tinsmith::Slot::name);
    if (slot != slots.end()) slot->index = parameter.slot.index;
  }
  return kernel;
}
