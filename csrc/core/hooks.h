// What the library asks of the program that it runs in.
#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace tinsmith {

struct Hooks {
  // Round long work and waits. Python lets other threads run in between.
  void* (*begin_blocking)() = [] { return static_cast<void*>(nullptr); };
  void (*end_blocking)(void* token) = [](void*) {};
  void (*warn)(const std::string& message) = [](const std::string&) {};
  void (*print)(const std::string& lines) = [](const std::string& lines) {
    std::fputs(lines.c_str(), stderr);
  };
  // Folders that may hold pip's copies of NVRTC, cuBLAS and OpenBLAS.
  std::vector<std::string> package_roots;
  // Whether SIGINT, once the program's own handler has had it, ends a simulation with an error.
  bool stops_on_interrupt = false;
  // Whether a wait by this thread should call `raise_if_interrupted` now and then. That runs the
  // program's signal handlers and throws what they raise, so no lock may be held.
  bool (*can_interrupt)() = [] { return false; };
  void (*raise_if_interrupted)() = [] {};
};

inline constexpr std::chrono::milliseconds interrupt_period(50);

// Set these before any device is opened.
Hooks& hooks();

// Must be made before any lock is taken: its end may wait for a thread that wants that lock.
class Blocking {
 public:
  explicit Blocking(bool needed = true) : token_(needed ? hooks().begin_blocking() : nullptr) {}
  ~Blocking() {
    if (token_ != nullptr) hooks().end_blocking(token_);
  }
  Blocking(const Blocking&) = delete;
  Blocking& operator=(const Blocking&) = delete;

 private:
  void* token_;
};

}  // namespace tinsmith
