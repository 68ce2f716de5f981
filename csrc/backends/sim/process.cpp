#include "backends/sim/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "backends/sim/signals.h"
#include "core/errors.h"
#include "core/streams/profiler.h"
#include "core/system.h"

#ifdef __APPLE__
#include <crt_externs.h>
#endif

namespace tinsmith::sim {
namespace {

constexpr off_t max_output_bytes = 16 << 10;

// Each line is the process group that is running, if one is. The input ends when this process does.
constexpr const char* keeper_script = R"(
  while read -r line; do group=$line; done
  [ -z "$group" ] || kill -s KILL -- "-$group"
  rm -rf -- "$1")";

void reap(pid_t child) {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

char** process_environment() {
#ifdef __APPLE__
  return *_NSGetEnviron();
#else
  return environ;
#endif
}

// In a process group of its own, so that its children can be killed with it.
pid_t spawn(std::vector<std::string> words, const std::string& log, int input = -1) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (input < 0) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  } else {
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  }
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(),
                                process_environment());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorKind::device, "sim: can't run ", words[0], ": ", std::strerror(error));
  return child;
}

bool is_too_long(const std::string& log) {
  struct stat status{};
  return stat(log.c_str(), &status) == 0 && status.st_size > max_output_bytes;
}

Ending await(pid_t child, const std::string& log, double seconds, const SignalTrap& trap) {
  const double deadline = seconds_now() + seconds;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const bool is_late = seconds_now() > deadline;
    if (is_late || trap.is_interrupted() || is_too_long(log)) {
      kill(-child, SIGKILL);
      reap(child);
      return is_late ? Ending::timed_out : Ending::failed;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0 ? Ending::succeeded : Ending::failed;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  const auto runs = [](const std::string& path) { return access(path.c_str(), X_OK) == 0; };
  if (name.find('/') != std::string::npos) return runs(name) ? std::optional(name) : std::nullopt;
  std::istringstream folders(environment("PATH").value_or("/usr/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (std::string path = text(folder, "/", name); runs(path)) return path;
  }
  return std::nullopt;
}

Keeper::Keeper(const std::string& folder) {
  if (pipe(pipe_.data()) != 0)
    fail(ErrorKind::device, "sim: can't make a pipe: ", std::strerror(errno));
  for (const int end : pipe_) fcntl(end, F_SETFD, FD_CLOEXEC);
  try {
    shell_ = spawn({"/bin/sh", "-c", keeper_script, "sh", folder}, "/dev/null", pipe_[0]);
  } catch (const Error&) {
    close_pipe();
    throw;
  }
}

Keeper::~Keeper() {
  kill(shell_, SIGKILL);
  reap(shell_);
  close_pipe();
}

void Keeper::close_pipe() const { std::ranges::for_each(pipe_, close); }

void Keeper::tell(const std::string& line) const {
  while (::write(pipe_[1], line.data(), line.size()) < 0 && errno == EINTR) {
  }
}

Outcome Keeper::run(std::vector<std::string> words, const std::string& log, double seconds) const {
  const SignalTrap trap;
  const pid_t child = spawn(std::move(words), log);
  tell(text(child, "\n"));
  const Ending ending = await(child, log, seconds, trap);
  tell("\n");
  trap.raise_if_interrupted();
  const bool is_cut = is_too_long(log) && truncate(log.c_str(), max_output_bytes) == 0;
  return {ending, read_file(log) + (is_cut ? "\n[the rest is left out]" : "")};
}

}  // namespace tinsmith::sim
