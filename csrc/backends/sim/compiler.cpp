#include "backends/sim/compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

#include "backends/support/disk_cache.h"
#include "backends/support/system.h"
#include "core/errors.h"
#include "msl/translate.h"

#ifdef __APPLE__
#include <crt_externs.h>
#endif

namespace tinsmith::sim {
namespace {

namespace fs = std::filesystem;

// The alignment check calls a handler in the prelude, so the link leaves the sanitizer out.
constexpr std::array compile_flags = {"-std=c++17",
                                      "-O1",
                                      "-w",
                                      "-fPIC",
                                      "-fvisibility=hidden",
                                      "-fsigned-char",
                                      "-fno-exceptions",
                                      "-fno-rtti",
                                      "-fno-strict-aliasing",
                                      "-fno-math-errno",
                                      "-fsanitize=alignment",
                                      "-fno-sanitize-recover=alignment",
                                      "-c"};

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

  [[nodiscard]] std::string file(const char* name) const { return path_ / name; }

  [[nodiscard]] std::string write(const char* name, const std::string& bytes) const {
    if (!write_file(file(name), bytes)) fail(ErrorKind::device, "sim: can't write ", file(name));
    return file(name);
  }

 private:
  fs::path path_;
};

char** process_environment() {
#ifdef __APPLE__
  return *_NSGetEnviron();
#else
  return environ;
#endif
}

// Whether the command succeeded. All that it prints goes to `log`.
bool run_command(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), process_environment());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorKind::device, "sim: can't run ", words[0], ": ", std::strerror(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::optional<std::string> find_program(const std::string& name) {
  const auto runs = [](const std::string& path) { return access(path.c_str(), X_OK) == 0; };
  if (name.find('/') != std::string::npos) return runs(name) ? std::optional(name) : std::nullopt;
  const std::string folders = environment("PATH").value_or("/usr/bin");
  for (size_t begin = 0; begin < folders.size();) {
    const size_t end = std::min(folders.find(':', begin), folders.size());
    std::string path = text(folders.substr(begin, end - begin), "/", name);
    if (runs(path)) return path;
    begin = end + 1;
  }
  return std::nullopt;
}

}  // namespace

Compiler::Compiler(std::string path) : path_(std::move(path)) {
  struct stat status{};
  stat(path_.c_str(), &status);
  identity_ = text(path_, " ", status.st_size, " ", status.st_mtime);
  for (const char* flag : compile_flags) identity_ += text(" ", flag);
}

std::optional<Compiler> Compiler::find() {
  std::vector<std::string> names = {"c++", "g++", "clang++"};
  if (const auto chosen = environment("TINSMITH_CXX")) names = {*chosen};
  for (const std::string& name : names) {
    if (const auto path = find_program(name)) return Compiler(*path);
  }
  return std::nullopt;
}

const sim_abi::Module& Compiler::load(const std::string& source, const std::string& name) const {
  const TemporaryFolder folder;
  const std::string library = cached_on_disk(identity_ + source, [&] {
    const std::string object = folder.file("shader.o");
    const std::string log = folder.file("log");
    std::vector<std::string> compile = {path_, folder.write("shader.cpp", source), "-o", object};
    compile.insert(compile.end(), compile_flags.begin(), compile_flags.end());
    const bool built = run_command(compile, log) &&
                       run_command({path_, "-shared", object, "-o", folder.file("built.so")}, log);
    std::string bytes = read_file(folder.file("built.so"));
    if (!built || bytes.empty())
      fail(ErrorKind::compile, name, " did not compile:\n", read_file(log));
    return bytes;
  });
  // From a copy of our own, which no other process can change under us.
  void* handle = dlopen(folder.write("shader.so", library).c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* module = handle != nullptr ? dlsym(handle, msl::entry_symbol) : nullptr;
  if (module == nullptr) fail(ErrorKind::compile, name, " did not load: ", dlerror());
  return *static_cast<const sim_abi::Module*>(module);
}

}  // namespace tinsmith::sim
