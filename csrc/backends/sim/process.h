// Runs other programs. No shell reads their words.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace tinsmith::sim {

// A path, or a name on the PATH.
std::optional<std::string> find_program(const std::string& name);

enum class Ending : unsigned char { succeeded, failed, timed_out };

struct Outcome {
  Ending ending;
  std::string output;  // only the start of a long one
};

// Runs programs that work in a folder. If this process is killed, a shell that waits beside it ends
// the program and removes the folder.
class Keeper {
 public:
  explicit Keeper(const std::string& folder);
  ~Keeper();
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  // What the program prints passes through the file `log`. It and its children are killed if they
  // run out of time or print without end.
  [[nodiscard]] Outcome run(std::vector<std::string> words, const std::string& log,
                            double seconds) const;

 private:
  void tell(const std::string& line) const;
  void close_pipe() const;

  // Both ends stay open, so that a write raises no SIGPIPE.
  std::array<int, 2> pipe_{};
  pid_t shell_ = 0;
};

}  // namespace tinsmith::sim
