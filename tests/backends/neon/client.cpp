// Takes the CPU kernels' place, and has server.cpp run each call under qemu.
#include <spawn.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "backends/cpu/kernel_table.h"
#include "protocol.h"

namespace tinsmith::neon {
namespace {

int start_server() {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  std::string emulator = "qemu-aarch64";
  std::string program = NEON_SERVER;
  const std::array<char*, 3> words = {emulator.data(), program.data()};
  const int error = posix_spawnp(nullptr, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) fail(ErrorKind::device, "can't run ", emulator, ": ", std::strerror(error));
  return ends[0];
}

// The memory of a call's bindings, side by side. What overlaps in the host does so here too.
class Image {
 public:
  explicit Image(Bindings bindings) {
    std::vector<std::span<std::byte>> spans;
    for (const Binding& binding : bindings) spans.push_back(memory_of(binding));
    std::ranges::sort(spans, {}, [](auto span) { return span.data(); });
    for (const std::span<std::byte> span : spans) add(span);
    bytes.resize(round_up(bytes.size()));
  }

  [[nodiscard]] ImageBinding describe(const Binding& binding) const {
    using enum ImageBinding::Kind;
    const auto kind = binding.buffer != nullptr ? buffer : binding.bytes.empty() ? unused : value;
    const uint64_t start = start_of(memory_of(binding).data());
    return {kind, binding.dtype, start + static_cast<uint64_t>(binding.offset),
            binding.bytes.size()};
  }

  void copy_back(const Binding& binding) const {
    const std::span<std::byte> memory = memory_of(binding);
    std::copy_n(bytes.data() + start_of(memory.data()), memory.size(), memory.data());
  }

  std::vector<std::byte> bytes;

 private:
  struct Stretch {
    const std::byte* first;
    size_t start;
  };

  static size_t round_up(size_t size) { return (size / alignment + 1) * alignment; }

  static std::span<std::byte> memory_of(const Binding& binding) {
    if (binding.buffer == nullptr)
      return {static_cast<std::byte*>(binding.host_address()), binding.bytes.size()};
    return {binding.buffer->memory.host, static_cast<size_t>(binding.buffer->size)};
  }

  void add(std::span<const std::byte> span) {
    if (stretches_.empty() || start_of(span.data()) > bytes.size()) {
      const size_t remainder = reinterpret_cast<uintptr_t>(span.data()) % alignment;
      stretches_.push_back({span.data(), round_up(bytes.size()) + remainder});
    }
    const size_t start = start_of(span.data());
    bytes.resize(std::max(bytes.size(), start + span.size()));
    std::ranges::copy(span, bytes.data() + start);
  }

  [[nodiscard]] size_t start_of(const std::byte* address) const {
    const auto after = std::ranges::upper_bound(stretches_, address, {}, &Stretch::first);
    return after[-1].start + static_cast<size_t>(address - after[-1].first);
  }

  std::vector<Stretch> stretches_;
};

void forward(size_t op, Bindings bindings) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static const int server = start_server();
  Image image(bindings);
  const Request request = {op, bindings.size(), image.bytes.size()};
  send(server, &request);
  for (const Binding& binding : bindings) {
    const ImageBinding described = image.describe(binding);
    send(server, &described);
  }
  send(server, image.bytes.data(), image.bytes.size());

  Reply reply{};
  receive(server, &reply);
  std::string message(reply.message_bytes, ' ');
  receive(server, message.data(), message.size());
  if (!message.empty()) fail(reply.error, message);
  receive(server, image.bytes.data(), image.bytes.size());
  for (const Binding& binding : bindings) {
    if (binding.written) image.copy_back(binding);
  }
}

}  // namespace
}  // namespace tinsmith::neon

tinsmith::cpu::KernelTable tinsmith::cpu::baseline::kernel_table() {
  KernelTable table;
  [&]<size_t... OPS>(std::index_sequence<OPS...>) {
    ((table[static_cast<Op>(OPS)] = [](Bindings bindings) { neon::forward(OPS, bindings); }), ...);
  }(std::make_index_sequence<op_table.size()>());
  return table;
}

// Its presence tells the tests that `cpu` is NEON.
extern "C" void ts_kernels_run_under_qemu() {}
