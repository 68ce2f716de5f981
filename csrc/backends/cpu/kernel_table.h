#pragma once

#include "core/op.h"
#include "core/streams/command.h"

namespace tinsmith::cpu {

// Takes the bindings of the op's shader, without scratch and fault flags. The arguments come last.
using Kernel = void (*)(Bindings bindings);

class KernelTable {
 public:
  Kernel& operator[](Op op) { return kernels_[static_cast<size_t>(op)]; }

 private:
  std::array<Kernel, op_table.size()> kernels_{};
};

// kernels/ is built once for each of these that the architecture has.
namespace baseline {
KernelTable kernel_table();
}
namespace avx2 {
KernelTable kernel_table();
}
namespace avx512 {
KernelTable kernel_table();
}

}  // namespace tinsmith::cpu
