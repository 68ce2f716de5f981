#include "backends/sim/compiler.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <limits>
#include <sstream>
#include <vector>

#include "backends/sim/process.h"
#include "core/errors.h"
#include "core/fork.h"
#include "core/pipelines/disk_cache.h"
#include "core/pipelines/embedded.h"
#include "core/system.h"
#include "msl/translate.h"

namespace tinsmith::sim {
namespace {

namespace fs = std::filesystem;

constexpr int default_seconds = 60;
constexpr const char* sanitizer_symbol = "tinsmith_sanitizer";

// Words with a space between them.
struct Flags {
  const char* both;
  const char* gcc;
  const char* clang;
};

// Carets and columns would show the translation, which the user has not seen.
constexpr Flags common_flags = {
    "-std=c++17 -pipe -w -fPIC -fvisibility=hidden -fsigned-char -fno-exceptions -fno-rtti "
    "-fno-threadsafe-statics -fno-strict-aliasing -fno-math-errno -fno-stack-protector "
    "-fstack-clash-protection -fno-delete-null-pointer-checks -fno-finite-loops -fno-show-column",
    "-fmax-errors=10 -fno-diagnostics-show-caret", "-ferror-limit=10 -fno-caret-diagnostics"};

// A function that returns no value traps, and does not run on into the next.
constexpr Flags unchecked_flags = {"-O2 -fsanitize=return,float-cast-overflow",
                                   "-fsanitize-undefined-trap-on-error",
                                   "-fsanitize-trap=return,float-cast-overflow"};

// The link leaves the sanitizers' runtime out: sim_hooks.h takes its place. GCC must inline every
// call, as the entry point asks, or it would miss accesses. Compiling takes longer than most runs,
// so it optimises little.
constexpr Flags checked_flags = {
    "-Og -fsanitize=thread,alignment,integer-divide-by-zero,return,float-cast-overflow "
    "-fno-sanitize-recover=alignment,integer-divide-by-zero,float-cast-overflow",
    "-fsanitize=bounds-strict,object-size -fno-sanitize-recover=object-size "
    "--param=tsan-instrument-func-entry-exit=0 -Dnoinline=__unused__",
    "-fsanitize=array-bounds,local-bounds -fno-sanitize-thread-func-entry-exit "
    "-fno-sanitize-thread-atomics -mllvm -tsan-instrument-read-before-write "
    "-mllvm -disable-loop-idiom-all"};

constexpr Flags hook_flags = {"-O2 -fno-builtin", "", ""};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = environment("TMPDIR").value_or("/tmp") + "/tinsmith-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
      fail(ErrorKind::device, "sim: can't make a folder like ", pattern, ": ", std::strerror(errno),
           "; set TMPDIR to a writable one");
    }
    path_ = pattern;
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] std::string path() const { return path_; }
  [[nodiscard]] std::string file(const char* name) const { return path_ / name; }

  [[nodiscard]] std::string write(const char* name, const std::string& bytes) const {
    if (!write_file(file(name), bytes)) {
      fail(ErrorKind::device, "sim: can't write ", file(name),
           "; free some space there, or set TMPDIR to another folder");
    }
    return file(name);
  }

 private:
  fs::path path_;
};

std::string hooks_source() { return flatten(prelude_files(), "sim_hooks.h"); }

int allowed_seconds() {
  const auto setting = environment("TINSMITH_COMPILE_SECONDS");
  if (!setting) return default_seconds;
  int seconds = 0;
  const char* end = setting->data() + setting->size();
  if (std::from_chars(setting->data(), end, seconds).ptr == end && seconds > 0) return seconds;
  fail(ErrorKind::value, "TINSMITH_COMPILE_SECONDS is '", *setting,
       "', but must be a whole number from 1 to ", std::numeric_limits<int>::max());
}

// Works a value out once for the process, with no lock held meanwhile.
template <typename Make>
std::string remembered(const Make& make) {
  static auto* const mutex = new ForkSafeMutex;
  static auto* const value = new std::string;
  if (const std::scoped_lock lock(*mutex); !value->empty()) return *value;
  const std::string made = make();
  const std::scoped_lock lock(*mutex);
  return *value = made;
}

// The making of one shared library.
class Build {
 public:
  Build(std::string compiler, std::string name)
      : compiler_(std::move(compiler)), name_(std::move(name)) {}

  [[nodiscard]] std::string library(const std::string& source, Checks checks) const {
    std::vector<std::string> link = {"-shared"};
    const std::string file = folder_.write("shader.cpp", source);
    if (checks == Checks::off) {
      link.push_back(compile(file, "shader.o", unchecked_flags));
    } else {
      link.push_back(
          compile(is_clang() ? checked_assembly(file) : file, "shader.o", checked_flags));
      link.push_back(folder_.write("hooks.o", hooks_object()));
    }
#ifdef __linux__
    // Reading the C++ library, which a shader does not use, would be half of the link's time.
    link.insert(link.end(), {"-nodefaultlibs", "-lm", "-lc", "-lgcc"});
#endif
    return read_file(make(std::move(link), "built.so"));
  }

 private:
  std::string run(std::vector<std::string> words) const {
    words.insert(words.begin(), compiler_);
    const Outcome outcome = keeper_.run(std::move(words), folder_.file("log"), allowed_seconds());
    if (outcome.ending == Ending::timed_out) {
      fail(ErrorKind::compile, name_, " did not compile within the limit of ", allowed_seconds(),
           " s, which TINSMITH_COMPILE_SECONDS sets");
    }
    if (outcome.ending == Ending::failed)
      fail(ErrorKind::compile, name_, " did not compile:\n", outcome.output);
    return outcome.output;
  }

  // Returns the output's path. Where the program ignores SIGCHLD, only that file tells of a
  // failure.
  [[nodiscard]] std::string make(std::vector<std::string> words, const char* output) const {
    std::string path = folder_.file(output);
    words.insert(words.end(), {"-o", path});
    const std::string said = run(std::move(words));
    if (read_file(path).empty())
      fail(ErrorKind::compile, name_, " did not compile:\n",
           said.empty() ? "no file was made" : said);
    return path;
  }

  [[nodiscard]] bool is_clang() const {
    return remembered([&] { return run({"--version"}); }).find("clang") != std::string::npos;
  }

  [[nodiscard]] std::string compile(const std::string& input, const char* output,
                                    const Flags& flags, const char* stage = "-c") const {
    std::vector<std::string> words = {input};
    for (const Flags& set : {Flags{stage, "", ""}, common_flags, flags}) {
      std::istringstream list(text(set.both, " ", is_clang() ? set.clang : set.gcc));
      for (std::string word; list >> word;) words.push_back(word);
    }
    return make(std::move(words), output);
  }

  [[nodiscard]] std::string checked_assembly(const std::string& file) const {
    const std::string plain =
        compile(file, "plain.ll", checked_flags, "-S -emit-llvm -Xclang -disable-llvm-passes");
    return folder_.write("checked.ll", with_copies_checked(read_file(plain)));
  }

  [[nodiscard]] std::string hooks_object() const {
    return remembered([&] {
      return read_file(compile(folder_.write("hooks.cpp", hooks_source()), "hooks.o", hook_flags));
    });
  }

  std::string compiler_;
  std::string name_;
  TemporaryFolder folder_;
  Keeper keeper_{folder_.path()};
};

}  // namespace

Compiler::Compiler(std::string path) : path_(std::move(path)) {
  struct stat status{};
  stat(path_.c_str(), &status);
  identity_ = text(path_, " ", status.st_size, " ", status.st_mtime, hooks_source(),
                   with_copies_checked({}));
  for (const Flags& flags : {common_flags, unchecked_flags, checked_flags, hook_flags})
    identity_ += text(flags.both, flags.gcc, flags.clang);
}

std::string Compiler::why_missing() {
  const auto chosen = environment("TINSMITH_CXX");
  return text(chosen ? text("TINSMITH_CXX is '", *chosen, "', which is no program")
                     : "no C++ compiler was found",
              "; install g++ or clang++, or name one in TINSMITH_CXX");
}

const Compiler* Compiler::find() {
  static const Compiler* const found = []() -> const Compiler* {
    std::vector<std::string> names = {"c++", "g++", "clang++"};
    if (const auto chosen = environment("TINSMITH_CXX")) names = {*chosen};
    for (const std::string& name : names) {
      if (const auto path = find_program(name)) return new Compiler(*path);
    }
    return nullptr;
  }();
  return found;
}

LoadedModule Compiler::load(const std::string& source, const std::string& name,
                            Checks checks) const {
  const std::string library =
      cached_on_disk(text(identity_, checks == Checks::on ? "checked" : "unchecked", source),
                     [&] { return Build(path_, name).library(source, checks); });
  // From a copy of our own, which no other process can change under us.
  const TemporaryFolder folder;
  void* handle = dlopen(folder.write("shader.so", library).c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* module = handle != nullptr ? dlsym(handle, msl::entry_symbol) : nullptr;
  if (module == nullptr) fail(ErrorKind::compile, name, " did not load: ", dlerror());
  return {{handle, dlclose},
          static_cast<const sim_abi::Module*>(module),
          static_cast<const sim_abi::Sanitizer**>(
              checks == Checks::on ? dlsym(handle, sanitizer_symbol) : nullptr)};
}

}  // namespace tinsmith::sim
