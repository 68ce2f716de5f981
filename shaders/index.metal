// Gathers and scatters along one axis, one element to a thread. The host joins neighbouring
// elements into a wider T where it can. An index out of range is reported and touches nothing.

#include "args/index.h"
#include "lib/indices.h"
#include "lib/locate.h"

// The index as a place along the axis, or -1.
template <typename I>
inline I place_on_axis(device const uint8_t* indices, I offset, constant IndexArgs& args,
                       device atomic_uint* fault) {
  const int64_t index = load_index(indices, offset, args.index_type);
  if (index >= -args.axis_size && index < args.axis_size) {
    return I(index < 0 ? index + args.axis_size : index);
  }
  report_bad_index(fault);
  return -1;
}

template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void take(
    device T* out [[buffer(0)]], device const T* source [[buffer(1)]],
    device const uint8_t* indices [[buffer(2)]], device atomic_uint* fault [[buffer(3)]],
    constant IndexArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  const I element = flat_group<I>(group, groups) * THREADS + I(member);
  if (element >= I(args.walk.count)) return;
  const Offsets<I, 4> offsets = locate(args.walk, element);
  const I place = place_on_axis(indices, offsets.of[operand_indices], args, fault);
  T value = T(0);
  if (place >= 0) value = source[offsets.of[operand_indexed] + place * I(args.axis_stride)];
  out[offsets.of[operand_plain]] = value;
}

// Lets one of the indices that name a place win it, so that `put` never mixes two slices.
// The walk covers the indices alone. Only claims that this launch wrote are ever read.
template <typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void claim_places(
    device atomic_uint* claims [[buffer(0)]], device const uint8_t* indices [[buffer(1)]],
    device atomic_uint* fault [[buffer(2)]], constant IndexArgs& args [[buffer(3)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  const I element = flat_group<I>(group, groups) * THREADS + I(member);
  if (element >= I(args.walk.count)) return;
  const Offsets<I, 4> offsets = locate(args.walk, element);
  const I place = place_on_axis(indices, offsets.of[operand_indices], args, fault);
  if (place < 0) return;
  atomic_store_explicit(claims + place, uint(offsets.of[operand_ordinal]), memory_order_relaxed);
}

template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void put(
    device T* target [[buffer(0)]], device const T* source [[buffer(1)]],
    device const uint8_t* indices [[buffer(2)]], device const uint* claims [[buffer(3)]],
    device atomic_uint* fault [[buffer(4)]], constant IndexArgs& args [[buffer(5)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  const I element = flat_group<I>(group, groups) * THREADS + I(member);
  if (element >= I(args.walk.count)) return;
  const Offsets<I, 4> offsets = locate(args.walk, element);
  const I place = place_on_axis(indices, offsets.of[operand_indices], args, fault);
  if (place < 0) return;
  if (args.has_claims != 0 && claims[place] != uint(offsets.of[operand_ordinal])) return;
  target[offsets.of[operand_indexed] + place * I(args.axis_stride)] =
      source[offsets.of[operand_plain]];
}
