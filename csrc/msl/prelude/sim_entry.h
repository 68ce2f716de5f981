// What the translator's own code uses in the simulator.
#pragma once

#include "entry.h"

namespace msl_detail {

// Launches never overlap here, and no plan asks for a cluster.
inline void wait_for_earlier_launches() {}
inline void prefetch(const void*) {}
template <int GROUPS, int TURNS>
struct Cluster;

inline Place place_of(const sim_abi::Thread* thread) {
  const msl_abi::Grid& grid = *thread->grid;
  return {triple(thread->member), triple(thread->members), triple(grid.full_members),
          triple(thread->group),  triple(grid.groups),     triple(grid.threads)};
}

template <typename T>
struct InnermostElement {
  using type = T;
};
template <typename T, size_t N>
struct InnermostElement<T[N]> : InnermostElement<T> {};

template <typename T>
MSL_UNCHECKED inline T& threadgroup_variable(const char& key, const char* name) {
  return *static_cast<T*>(runtime->threadgroup_variable(
      &key, name, sizeof(T), sizeof(typename InnermostElement<T>::type)));
}

MSL_UNCHECKED inline void enter_scope(bool may_meet) { runtime->enter_scope(may_meet); }
MSL_UNCHECKED inline void leave_scope() { runtime->leave_scope(); }

struct Scope {
  explicit Scope(bool may_meet) { enter_scope(may_meet); }
  ~Scope() { leave_scope(); }
};

MSL_UNCHECKED inline void reach(uint position, const char* file, int line) {
  runtime->reach_statement(position, {file, line});
}

}  // namespace msl_detail
