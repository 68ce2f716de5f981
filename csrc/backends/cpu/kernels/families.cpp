#include "backends/cpu/kernel_table.h"

namespace tinsmith::cpu::TINSMITH_ISA {

KernelTable kernel_table() {
  KernelTable table;
#define FAMILY(name, ...) add_##name##_kernels(table);
#include "op_table.h"
  return table;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
