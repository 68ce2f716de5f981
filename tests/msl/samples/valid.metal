// The lawful neighbours of the invalid samples. The entry is scale<bfloat, 3>.
#include <metal_stdlib>
using namespace metal;

constant constexpr int width = 32;
constant float weights[] = {0.5, .25f, 1e-3, 0x1p-2};
constant bool is_causal [[function_constant(0)]];
static_assert(is_same_v<decltype(1.0), float> && sizeof(1.0h) == 2, "there is no double");

struct Box {
  static constant constexpr int size = 4;
  float held;
  Box() = default;
  Box(thread const Box&&) = delete;
};

struct Pair {
  float first, second;
  float sum() const { return first + second; }
  float sum() const device { return first + second; }
};

using DeviceFloat = device float;
float read(DeviceFloat* p) { return *p; }
float read(threadgroup float* p) { return *p; }
float read(constant float row[4]) { return row[0] * row[1]; }
float last(float row[4]) { return row[3]; }
float4 either(bool first, device float4* a, constant float4& b) { return first ? *a : b; }

void unpack(device packed_float3* points) {
  const float3 point = points[0];
  points[1] = point * points[0].x + points[0][1];
}

template <typename T, int SLOT>
[[kernel, max_total_threads_per_threadgroup(width * 2)]] void scale(
    device T* out [[buffer(0)]], device Pair* pairs [[buffer(SLOT)]], constant Pair& factors,
    threadgroup float* extra [[threadgroup(0)]], ushort2 group [[threadgroup_position_in_grid]],
    uint2 position [[thread_position_in_grid]], ushort lane [[thread_index_in_simdgroup]]) {
  threadgroup Pair shared[width];
  device T *a = out, *b = out + 1;
  device auto& first = *a;
  Pair own = factors;
  shared[lane] = pairs[position.x];
  pairs[0] = shared[0];
  const float4 spread = float4(float2(group).yx, own.sum(), pairs->sum()) * 2;
  first = T(simd_sum(spread).x + read(extra) + read(weights));
  *b = 0;
  *b = first * 2.0bf + T(half(first));
}
