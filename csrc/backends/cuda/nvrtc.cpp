#include "backends/cuda/nvrtc.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "backends/cuda/toolkit.h"
#include "core/errors.h"
#include "core/hooks.h"
#include "core/pipelines/disk_cache.h"
#include "core/streams/devices.h"
#include "msl/translate.h"

namespace tinsmith::cuda {
namespace {

// NVRTC recurses once for each operator of an expression, and runs in our process.
void run_on_deep_stack(std::function<void()> work) {
  constexpr size_t stack_bytes = size_t{256} << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread{};
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  const int error = pthread_create(&thread, &attributes, start, &work);
  pthread_attr_destroy(&attributes);
  if (error != 0) fail(ErrorKind::memory, "can't start a thread for NVRTC: ", std::strerror(error));
  pthread_join(thread, nullptr);
}

// "file(12): error" and "at line 12 of file" come to have "file:12", as other compilers write it.
std::string with_usual_locations(std::string log) {
  std::erase(log, '\0');
  for (size_t close = log.find("): "); close != std::string::npos;
       close = log.find("): ", close + 1)) {
    const size_t open = log.find_last_not_of("0123456789", close - 1);
    if (open == std::string::npos || open + 1 == close || log[open] != '(') continue;
    log[open] = ':';
    log.erase(close, 1);
  }
  constexpr std::string_view lead = " at line ";
  for (size_t at = log.find(lead); at != std::string::npos; at = log.find(lead, at + 1)) {
    const size_t digits = at + lead.size();
    const size_t of = log.find_first_not_of("0123456789", digits);
    const size_t end = log.find('\n', digits);
    if (end == std::string::npos || of == digits || log.compare(of, 4, " of ") != 0) continue;
    log.replace(
        at, end - at,
        text(" at ", log.substr(of + 4, end - of - 4), ":", log.substr(digits, of - digits)));
  }
  return log;
}

// From the code itself, which needs no GPU and waits for none.
void read_slot_types(Compiled& compiled) {
  const std::string mark = std::string(msl::slot_types_mark) + '\0';
  size_t at = compiled.code.find(mark);
  if (at == std::string::npos) fail(ErrorKind::compile, "NVRTC left out a kernel's signature");
  at += mark.size();
  for (Slot& slot : compiled.slots) {
    msl_abi::SlotType type{};
    at += compiled.code.copy(reinterpret_cast<char*>(&type), sizeof(type), at);
    msl::describe(slot, type);
  }
}

}  // namespace

Nvrtc::Nvrtc(const SharedLibrary& library) : library_(library) {
  int major = 0;
  int minor = 0;
  get_version_(&major, &minor);
  version_ = text(major, ".", minor);
  description_ = text(version_, " (", library.path(), ")");
  // NVRTC opens this by name, which fails in a folder that is not on the search path.
  const std::string folder = library.path().substr(0, library.path().rfind('/') + 1);
  SharedLibrary::open({text(folder, "libnvrtc-builtins.so.", version_)});
}

std::optional<Nvrtc> Nvrtc::find(int major) {
  const auto library = open_toolkit_library("nvrtc", "cuda_nvrtc", major);
  return library ? std::optional(Nvrtc(*library)) : std::nullopt;
}

bool Nvrtc::supports(int architecture) const {
  int count = 0;
  architecture_count_(&count);
  std::vector<int> known(static_cast<size_t>(count));
  architectures_(known.data());
  return std::ranges::find(known, architecture) != known.end();
}

Compiled Nvrtc::compile(const ShaderSource& shader, int architecture, bool makes_code) const {
  Compiled compiled;
  msl::translate(shader, {msl::Target::cuda, architecture},
                 [&](const msl::Translation& translation) {
                   compiled = {build(translation.source, shader.entry, architecture, makes_code),
                               translation.slots, translation.waits_itself, translation.may_log};
                 });
  if (!shader.is_built_in && makes_code) read_slot_types(compiled);
  return compiled;
}

std::string Nvrtc::build(const std::string& source, const std::string& name, int architecture,
                         bool makes_code) const {
  // wgmma is of that one architecture alone.
  const std::string target =
      text("--gpu-architecture=sm_", architecture, architecture == 90 ? "a" : "");
  std::vector options = {target.c_str(), "--std=c++17", "--device-as-default-execution-space",
                         "--disable-warnings"};
  if (!makes_code) options.push_back("--fdevice-syntax-only");
  std::string recipe = "nvrtc " + version_;
  for (const char* option : options) recipe += text(" ", option);
  return cached_on_disk(recipe + source, [&] {
    Program program = nullptr;
    const int status = create_(&program, source.c_str(), "shader.cu", 0, nullptr, nullptr);
    if (status != 0) fail(ErrorKind::compile, name, ": NVRTC could not start (", status, ")");
    const std::unique_ptr<Program, int (*)(Program*)> cleanup(&program, destroy_);
    const auto fetch = [&](auto* get_size, auto* get) {
      size_t size = 0;
      get_size(program, &size);
      std::string bytes(size, '\0');
      get(program, bytes.data());
      return bytes;
    };
    int result = 0;
    run_on_deep_stack(
        [&] { result = compile_(program, static_cast<int>(options.size()), options.data()); });
    if (result != 0) {
      fail(ErrorKind::compile, name, " did not compile:\n",
           with_usual_locations(fetch(log_size_, log_)));
    }
    return fetch(code_size_, code_);
  });
}

std::string compile_for(const ShaderSource& shader, int architecture, bool makes_code) {
  const std::optional<Nvrtc> nvrtc = Nvrtc::find(toolkit_major(newest_major_version, architecture));
  if (!nvrtc) fail(ErrorKind::device, "NVRTC was not found");
  const Blocking blocking;
  return nvrtc->compile(shader, architecture, makes_code).code;
}

}  // namespace tinsmith::cuda
