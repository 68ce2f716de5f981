#include "core/streams/kernel_log.h"

#include <array>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <utility>

#include "core/errors.h"
#include "core/fork.h"
#include "core/hooks.h"

namespace tinsmith {
namespace {

struct WaitingLog {
  ForkSafeMutex mutex;
  std::string lines;
  size_t kept = 0;
  size_t dropped = 0;
};

std::atomic<bool> has_waiting_log = false;

WaitingLog& waiting_log() {
  static auto* const log = new WaitingLog;
  return *log;
}

// Takes from the front of `rest` up to `most` of these characters.
std::string_view take_run(std::string_view& rest, std::string_view characters, size_t most) {
  const std::string_view run = rest.substr(0, std::min(rest.find_first_not_of(characters), most));
  rest.remove_prefix(run.size());
  return run;
}

// The kernel's format is never given to printf: `flags` has only digits and signs.
std::string spell_logged(const std::string& flags, char letter, bool is_long, long bits,
                         bool is_real) {
  const double real =
      is_real ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : static_cast<double>(bits);
  std::array<char, 256> spelled{};
  if (const bool wants_real = std::strchr("aAeEfFgG", letter) != nullptr; wants_real || is_real) {
    const std::string format = "%" + flags + (wants_real ? letter : 'g');
    std::snprintf(spelled.data(), spelled.size(), format.c_str(), real);
  } else if (letter == 'c') {
    spelled[0] = static_cast<char>(bits);
  } else {
    const bool is_narrow = !is_long && std::strchr("dip", letter) == nullptr;
    const std::string format = letter == 'p' ? "%#lx" : "%" + flags + 'l' + letter;
    std::snprintf(spelled.data(), spelled.size(), format.c_str(),
                  is_narrow ? bits & UINT32_MAX : bits);
  }
  return spelled.data();
}

// As printf, with OpenCL's %v4hlf for a vector. What is no conversion stays as it is.
std::string message_of(const msl_abi::LogRecord& record) {
  constexpr std::string_view digits = "0123456789";
  std::string_view rest(record.format, strnlen(record.format, sizeof(record.format)));
  const unsigned count = std::min<unsigned>(record.count, msl_abi::LogRecord::max_values);
  std::string message;
  unsigned next = 0;
  for (size_t at = rest.find('%'); at != std::string::npos; at = rest.find('%')) {
    message += rest.substr(0, at);
    rest.remove_prefix(at + 1);
    std::string_view after = rest;
    std::string flags(take_run(after, "-+ #0", 5));
    flags += take_run(after, digits, 2);
    flags += take_run(after, ".", 1);
    flags += take_run(after, digits, flags.ends_with('.') ? 2 : 0);
    const std::string_view width = take_run(after, "234", take_run(after, "v", 1).size());
    const std::string_view length = take_run(after, "hlz", 2);
    const std::string_view letter = take_run(after, "aAcdeEfFgGiopuxX", 1);
    const unsigned end = next + (width.empty() ? 1 : static_cast<unsigned>(width[0] - '0'));
    if (letter.empty() || end > count) {
      message += '%';
      take_run(rest, "%", 1);
      continue;
    }
    for (const unsigned first = next; next < end; ++next) {
      message += text(next > first ? "," : "",
                      spell_logged(flags, letter[0], !length.empty() && length[0] != 'h',
                                   record.values[next], (record.reals >> next & 1) != 0));
    }
    rest = after;
  }
  message += rest;
  return message.ends_with('\n') ? message : message + '\n';
}

void keep_record(WaitingLog& log, const msl_abi::LogRecord* record) {
  has_waiting_log = true;
  if (record == nullptr || log.kept == msl_abi::Log::capacity) {
    ++log.dropped;
    return;
  }
  ++log.kept;
  log.lines += text("thread (", joined(record->member), ") of threadgroup (", joined(record->group),
                    "): ", message_of(*record));
}

}  // namespace

void add_to_log(const msl_abi::LogRecord& record) {
  const std::scoped_lock lock(waiting_log().mutex);
  keep_record(waiting_log(), &record);
}

void add_to_log(msl_abi::Log& ring) {
  const auto load = [](const unsigned& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); };
  const std::scoped_lock lock(waiting_log().mutex);
  const unsigned written = load(ring.written);
  for (unsigned number = ring.read; number != written; ++number) {
    const msl_abi::LogRecord& record = ring.records[number % msl_abi::Log::capacity];
    keep_record(waiting_log(), load(record.stamp) == number + 1 ? &record : nullptr);
  }
  __atomic_store_n(&ring.read, written, __ATOMIC_RELEASE);
}

void print_log() {
  if (!has_waiting_log.load(std::memory_order_relaxed)) return;
  WaitingLog& log = waiting_log();
  std::unique_lock<std::mutex> lock(log.mutex);
  has_waiting_log = false;
  std::string lines = std::exchange(log.lines, {});
  if (log.dropped > 0) lines += text("and ", log.dropped, " more lines that kernels logged\n");
  log.kept = log.dropped = 0;
  lock.unlock();
  hooks().print(lines);
}

}  // namespace tinsmith
