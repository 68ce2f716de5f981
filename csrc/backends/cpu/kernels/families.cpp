#include "backends/cpu/kernel_table.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// Each family's file enters its kernels in the table.
KernelTable kernel_table() {
  KernelTable table;
#define FAMILY(name, ...)                        \
  void add_##name##_kernels(KernelTable& table); \
  add_##name##_kernels(table);
#include "op_table.h"
  return table;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
