#include "backends/cpu/kernels/families.h"

namespace tinsmith::cpu::TINSMITH_ISA {

KernelTable kernel_table() {
  KernelTable table;
  add_attention_kernels(table);
  add_copy_kernels(table);
  add_elementwise_kernels(table);
  add_index_kernels(table);
  add_matmul_kernels(table);
  add_normalize_kernels(table);
  add_reduce_kernels(table);
  add_rope_kernels(table);
  return table;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
