#pragma once

#include <optional>
#include <string>

#include "backends/support/shared_library.h"
#include "core/pipelines/shader.h"
#include "core/streams/command.h"

namespace tinsmith::cuda {

struct Compiled {
  std::string code;
  std::vector<Slot> slots;
  bool waits_itself = false;
  bool may_log = false;
};

// NVIDIA's run-time compiler. It needs neither a GPU nor a driver.
class Nvrtc {
 public:
  // The newest up to this major version.
  static std::optional<Nvrtc> find(int major);

  // Machine code for an architecture such as 90, from the disk cache if it is there. Without
  // `makes_code` it stops after the front end, which finds errors in a fraction of the time.
  [[nodiscard]] Compiled compile(const ShaderSource& shader, int architecture,
                                 bool makes_code = true) const;
  [[nodiscard]] bool supports(int architecture) const;
  [[nodiscard]] const std::string& description() const { return description_; }

 private:
  using Program = void*;

  explicit Nvrtc(const SharedLibrary& library);
  [[nodiscard]] std::string build(const std::string& source, const std::string& name,
                                  int architecture, bool makes_code) const;

  SharedLibrary library_;
  std::string version_;
  std::string description_;
  int (*get_version_)(int* major, int* minor) = library_.find("nvrtcVersion");
  int (*architecture_count_)(int* count) = library_.find("nvrtcGetNumSupportedArchs");
  int (*architectures_)(int* architectures) = library_.find("nvrtcGetSupportedArchs");
  int (*create_)(Program* program, const char* source, const char* name, int headers,
                 const char* const* texts,
                 const char* const* names) = library_.find("nvrtcCreateProgram");
  int (*destroy_)(Program* program) = library_.find("nvrtcDestroyProgram");
  int (*compile_)(Program program, int count,
                  const char* const* options) = library_.find("nvrtcCompileProgram");
  int (*log_size_)(Program program, size_t* size) = library_.find("nvrtcGetProgramLogSize");
  int (*log_)(Program program, char* log) = library_.find("nvrtcGetProgramLog");
  int (*code_size_)(Program program, size_t* size) = library_.find("nvrtcGetCUBINSize");
  int (*code_)(Program program, char* code) = library_.find("nvrtcGetCUBIN");
};

}  // namespace tinsmith::cuda
