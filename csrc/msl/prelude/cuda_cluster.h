// Threadgroups that run side by side, and write to each other's memory (shaders/lib/cluster.h).
#pragma once

namespace msl_detail {

// Each of up to TURNS exchanges has a barrier of its own, which counts the bytes that have come.
template <int GROUPS, int TURNS>
struct Cluster {
  static uint in_own(const void* pointer) { return uint(__cvta_generic_to_shared(pointer)); }

  static uint in_group(uint address, uint group) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(group));
    return address;
  }

  static uint barrier(uint turn) {
    __shared__ ulong barriers[TURNS];
    return in_own(barriers + turn);
  }

  // No threadgroup may be written to until it has started.
  static void assemble() {
    if (threadIdx.x < TURNS) {
      asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier(threadIdx.x)) : "memory");
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  }

  static void send(uint turn, uint group, float* place, float value) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                 :
                 : "r"(in_group(in_own(place), group)), "r"(__float_as_uint(value)),
                   "r"(in_group(barrier(turn), group))
                 : "memory");
  }

  static void receive(uint turn, uint bytes) {
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                   :
                   : "r"(barrier(turn)), "r"(bytes)
                   : "memory");
    }
    for (uint has_come = 0; has_come == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
          "  selp.u32 %0, 1, 0, p; }"
          : "=r"(has_come)
          : "r"(barrier(turn))
          : "memory");
    }
  }
};

}  // namespace msl_detail
