// Each family of ops enters its kernels in the table.
#pragma once

#include "backends/cpu/kernel_table.h"

namespace tinsmith::cpu::TINSMITH_ISA {

void add_attention_kernels(KernelTable& table);
void add_copy_kernels(KernelTable& table);
void add_elementwise_kernels(KernelTable& table);
void add_index_kernels(KernelTable& table);
void add_matmul_kernels(KernelTable& table);
void add_normalize_kernels(KernelTable& table);
void add_reduce_kernels(KernelTable& table);
void add_rope_kernels(KernelTable& table);

}  // namespace tinsmith::cpu::TINSMITH_ISA
