// What shaders/tiles needs of the simulator. A fetch or product is done at once, but counts as
// running until its wait, so that a missing wait is a fault here as it is on a GPU.
#pragma once

#include "sim_threads.h"

namespace msl_detail {
namespace tiles_target {

constexpr int page_alignment = 16;

template <typename T, bool WANTS_WGMMA, typename Arithmetic, typename Matrices>
using Fastest = Matrices;

inline uint same_in_all_lanes(uint value) { return value; }

inline void fetch_pack(void* to, const void* from, bool is_inside) {
  struct alignas(16) Pack {
    ulong low, high;
  };
  *static_cast<Pack*>(to) = is_inside ? *static_cast<const Pack*>(from) : Pack{};
}

// All the threads make the same calls, so each can keep the books for itself.
struct Background {
  static constexpr int max_uses = 64;

  struct Use {
    const char* begin;
    const char* end;
    bool is_fetch;
    int number;
  };

  Use uses[max_uses] = {};
  int count = 0;
  int fetches = 0;
  int products = 0;
  int finished_products = 0;

  MSL_UNCHECKED static void report([[maybe_unused]] const char* what) {
#ifdef MSL_CHECKED
    runtime->fault({}, what);
#endif
  }

  MSL_UNCHECKED void add(const void* memory, int bytes, bool is_fetch) {
    const char* begin = static_cast<const char*>(memory);
    const Use use = {begin, begin + bytes, is_fetch, 1 + (is_fetch ? fetches : products)};
    Use* place = uses + count;
    for (Use* other = uses; other < uses + count; ++other) {
      if (other->begin >= use.end || other->end <= use.begin) continue;
      if (other->is_fetch)
        report("a data race: a use of a stage whose fetch has not been waited for");
      if (is_fetch)
        report("a data race: a fetch into a stage before its product's finish and a wait");
      if (other->begin == use.begin && other->end == use.end) place = other;
    }
    if (place == uses + max_uses) return report("more than 64 stages in use at once");
    if (place == uses + count) ++count;
    *place = use;
  }

  void start_fetch(const void* memory, int bytes) { add(memory, bytes, true); }
  void end_fetch() { ++fetches; }

  MSL_UNCHECKED void wait_for_fetches(int later) {
    int kept = 0;
    for (int at = 0; at < count; ++at) {
      if (uses[at].number > (uses[at].is_fetch ? fetches - later : finished_products))
        uses[kept++] = uses[at];
    }
    count = kept;
  }

  void start_reading(const void* memory, int bytes) { add(memory, bytes, false); }
  int end_product() { return ++products; }

  // Gives `product` back if it is still running, and else zero.
  int finish_products(int later, int product) {
    if (products - later > finished_products) finished_products = products - later;
    return product > finished_products ? product : 0;
  }

  static void check_finished(int product) {
    if (product != 0) report("a data race: a use of a Sum before its finish");
  }
};

}  // namespace tiles_target
}  // namespace msl_detail
