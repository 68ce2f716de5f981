// What tinsmith's own <metal_stdlib> adds on CUDA and in the simulator, and what stands for it on
// Apple's GPUs.
#pragma once

#include <metal_stdlib>

#include "args/tiles.h"
#include "lib/occupancy.h"

#ifdef TINSMITH_TRANSLATED

namespace tinsmith {
namespace tiles {
namespace target = msl_detail::tiles_target;
}  // namespace tiles
}  // namespace tinsmith

#else

namespace tinsmith {
namespace tiles {
namespace target {

enum : int { page_alignment = 16 };

template <typename T, bool WANTS_WGMMA, typename Arithmetic, typename Matrices>
using Fastest = Matrices;

inline uint same_in_all_lanes(uint value) { return value; }

inline void fetch_pack(threadgroup void* to, device const void* from, bool is_inside) {
  metal::uint4 pack = 0u;
  if (is_inside) pack = *static_cast<device const metal::uint4*>(from);
  *static_cast<threadgroup metal::uint4*>(to) = pack;
}

// Nothing is left running here.
struct Background {
  void start_fetch(threadgroup const void*, int) thread {}
  void end_fetch() thread {}
  void wait_for_fetches(int) thread {}
  void start_reading(threadgroup const void*, int) thread {}
  int end_product() thread { return 0; }
  int finish_products(int, int) thread { return 0; }
  static void check_finished(int) {}
};

}  // namespace target
}  // namespace tiles
}  // namespace tinsmith

#endif
