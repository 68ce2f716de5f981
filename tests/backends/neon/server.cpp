// Runs the NEON kernels for the requests on its standard input.
#include <memory>

#include "backends/cpu/kernel_table.h"
#include "core/streams/devices.h"
#include "protocol.h"

#ifndef __ARM_NEON
#error "This program is for arm64."
#endif

namespace tinsmith::neon {
namespace {

// Kernels never look at a buffer's device.
alignas(Device) std::byte no_device[sizeof(Device)];

void serve(cpu::KernelTable& kernels) {
  Request request{};
  receive(STDIN_FILENO, &request);
  std::vector<ImageBinding> described(request.bindings);
  receive(STDIN_FILENO, described.data(), described.size());
  const std::unique_ptr<std::byte, void (*)(void*)> image(
      static_cast<std::byte*>(std::aligned_alloc(alignment, request.image_bytes)), std::free);
  receive(STDIN_FILENO, image.get(), request.image_bytes);

  Buffer buffer(*reinterpret_cast<Device*>(no_device),
                {image.get(), image.get(), reinterpret_cast<uintptr_t>(image.get())},
                static_cast<int64_t>(request.image_bytes));
  std::vector<Binding> bindings;
  for (const auto& [kind, dtype, start, size] : described) {
    Binding& binding = bindings.emplace_back(Binding{.dtype = dtype});
    if (kind == ImageBinding::Kind::value) binding.bytes = {image.get() + start, size};
    if (kind != ImageBinding::Kind::buffer) continue;
    binding.buffer = &buffer;
    binding.offset = static_cast<int64_t>(start);
  }
  try {
    kernels[static_cast<Op>(request.op)](bindings);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const Reply reply = {error.kind(), message.size()};
    send(STDOUT_FILENO, &reply);
    return send(STDOUT_FILENO, message.data(), message.size());
  }
  const Reply reply = {};
  send(STDOUT_FILENO, &reply);
  send(STDOUT_FILENO, image.get(), request.image_bytes);
}

}  // namespace
}  // namespace tinsmith::neon

int main() {
  auto kernels = tinsmith::cpu::baseline::kernel_table();
  while (true) tinsmith::neon::serve(kernels);
}
