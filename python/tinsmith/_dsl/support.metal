// What generated kernels call. A kernel gets the paragraphs whose names it uses, so each holds one
// definition with no blank line, and comes after those that it needs.

// Counts elements. `origin` leads from the lowest element in memory to the first.
template <typename I, int RANK>
struct Layout {
  I size;
  I origin;
  I shape[RANK];
  I strides[RANK];
};

template <typename I, int RANK>
inline I flat_offset(constant Layout<I, RANK>& layout, I index) {
  I offset = 0;
#pragma unroll
  for (int axis = RANK - 1; axis > 0; --axis) {
    const I rest = index / layout.shape[axis];
    offset += (index - rest * layout.shape[axis]) * layout.strides[axis];
    index = rest;
  }
  return offset + index * layout.strides[0];
}

// Truncates and saturates. NaN gives 0.
template <typename T>
inline T to_integer(float value) {
  if (isnan(value)) return T(0);
  if (value >= 2.0f * float(numeric_limits<T>::max() / 2 + 1)) return numeric_limits<T>::max();
  if (value <= float(numeric_limits<T>::min())) return numeric_limits<T>::min();
  return T(value);
}

inline long wrapping_add(long a, long b) { return long(ulong(a) + ulong(b)); }

inline long wrapping_subtract(long a, long b) { return long(ulong(a) - ulong(b)); }

inline long wrapping_multiply(long a, long b) { return long(ulong(a) * ulong(b)); }

// Python's //. A zero divisor gives 0.
template <typename T>
inline T floor_divide(T a, T b) {
  if (b == 0) return 0;
  if (!is_signed<T>::value) return a / b;
  if (b == T(-1)) return T(0 - ulong(a));
  const T quotient = a / b;
  return quotient * b != a && (a > 0) != (b > 0) ? quotient - 1 : quotient;
}

// Python's %. A zero divisor gives 0.
template <typename T>
inline T floor_modulo(T a, T b) {
  return b == 0 ? T(0) : T(ulong(a) - ulong(floor_divide(a, b)) * ulong(b));
}

inline float float_floor_modulo(float a, float b) {
  const float rest = precise::fmod(a, b);
  if (rest == 0.0f) return precise::copysign(0.0f, b);
  return (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
}

// From the exact remainder, since a / b may round up to a whole number.
inline float float_floor_divide(float a, float b) {
  if (b == 0.0f) return a / b;
  const float rest = precise::fmod(a, b);
  const bool overshoots = rest != 0.0f && (rest < 0.0f) != (b < 0.0f);
  const float quotient = (a - rest) / b - (overshoots ? 1.0f : 0.0f);
  if (quotient == 0.0f) return precise::copysign(0.0f, a / b);
  const float whole = precise::floor(quotient);
  return quotient - whole > 0.5f ? whole + 1.0f : whole;
}

inline float square(float x) { return x * x; }

inline ulong integer_power(ulong base, ulong exponent) {
  ulong result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

// MSL's own shifts take the count modulo the width.
template <typename T>
inline T shift_left(T value, ulong count) {
  return count < 64 ? T(ulong(value) << count) : T(0);
}

template <typename T>
inline T shift_right(T value, ulong count) {
  return count < 64 ? value >> count : value >> 63 >> 1;
}

// Negative, zero or positive, as a - b.
inline long compare_with_unsigned(long a, ulong b) {
  return a < 0 || ulong(a) < b ? -1 : ulong(a) > b ? 1 : 0;
}

// Python's min and max: the first wins a tie, and a comparison with NaN.
template <typename T>
inline T lesser(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
inline T greater(T a, T b) {
  return b > a ? b : a;
}

// Metal's SIMD functions take nothing of 64 bits, so those go in pieces.
template <typename T>
inline T shuffle_long(T value, ushort lane) {
  const uint high = simd_shuffle(uint(ulong(value) >> 32), lane);
  return T(ulong(high) << 32 | simd_shuffle(uint(value), lane));
}

struct Sum {
  static float across(float value) { return simd_sum(value); }
  static int across(int value) { return simd_sum(value); }
  static long across(long value) { return long(across(ulong(value))); }
  static ulong across(ulong value) {
    const ulong low = simd_sum(uint(value) & 0xffff);
    const ulong middle = simd_sum(uint(value) >> 16);
    const ulong high = simd_sum(uint(value >> 32));
    return low + (middle << 16) + (high << 32);
  }
};

template <bool INCLUSIVE, typename T>
inline T prefix_sum(T value) {
  return INCLUSIVE ? simd_prefix_inclusive_sum(value) : simd_prefix_exclusive_sum(value);
}
template <bool INCLUSIVE>
inline ulong prefix_sum(ulong value) {
  const ulong low = prefix_sum<INCLUSIVE>(uint(value) & 0xffff);
  const ulong middle = prefix_sum<INCLUSIVE>(uint(value) >> 16);
  return low + (middle << 16) + (ulong(prefix_sum<INCLUSIVE>(uint(value >> 32))) << 32);
}
template <bool INCLUSIVE>
inline long prefix_sum(long value) {
  return long(prefix_sum<INCLUSIVE>(ulong(value)));
}

// `word` holds a float's bits. Returns the float that was there.
template <typename Op, typename Pointer>
inline float update_atomically(Pointer word, float value) {
  uint seen = atomic_load_explicit(word, memory_order_relaxed);
  while (!atomic_compare_exchange_weak_explicit(
      word, &seen, as_type<uint>(Op::apply(as_type<float>(seen), value)), memory_order_relaxed,
      memory_order_relaxed)) {
  }
  return as_type<float>(seen);
}

// NaN propagates.
struct Max {
  static float across(float value) { return simd_any(isnan(value)) ? NAN : simd_max(value); }
  static int across(int value) { return simd_max(value); }
  static long across(long value) { return long(across(ulong(value) ^ 1ul << 63) ^ 1ul << 63); }
  static ulong across(ulong value) {
    const uint high = simd_max(uint(value >> 32));
    return ulong(high) << 32 | simd_max(uint(value >> 32) == high ? uint(value) : 0u);
  }
};

struct Min {
  static float across(float value) { return -Max::across(-value); }
  template <typename T>
  static T across(T value) {
    return ~Max::across(~value);
  }
};

// The first SIMD-group finishes, since only it is sure to have a lane for each of the others.
// The result has a place of its own, so the next call can start while this one is still read.
template <typename Op, typename T>
inline T across_threadgroup(T value, threadgroup T* scratch, uint lane, uint simd, uint simds) {
  value = Op::across(value);
  if (lane == 0) scratch[simd] = value;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (simd == 0) {
    const T spare = is_same<Op, Sum>::value ? T(0) : value;
    value = Op::across(lane < simds ? T(scratch[lane]) : spare);
    if (lane == 0) scratch[32] = value;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return scratch[32];
}

// Neighbouring elements, of 16 bytes at most, that move as one.
template <typename T, int N, bool IN_WORDS = (sizeof(T) == 2 && N > 1)>
struct alignas(sizeof(T[N])) Chunk {
  T items[N];
  T get(int i) const { return items[i]; }
  void set(int i, T value) { items[i] = value; }
};

// 16-bit elements stay two to a word: taking them apart at once would wait for the load.
template <typename T, int N>
struct alignas(sizeof(T[N])) Chunk<T, N, true> {
  uint words[N / 2];
  T get(int i) const { return as_type<T>(ushort(words[i / 2] >> (i % 2 * 16))); }
  void set(int i, T value) {
    const uint bits = as_type<ushort>(value);
    words[i / 2] = i % 2 == 0 ? bits : words[i / 2] | bits << 16;
  }
};

// An ALIGNED row is contiguous, and starts and ends at multiples of 16 bytes.
template <int N, bool ALIGNED, typename T, typename I, typename J>
inline Chunk<T, N> load_chunk(device const T* row, I stride, I width, J first, T fill) {
  Chunk<T, N> chunk;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const bool is_single = !(ALIGNED && (first & (N - 1)) == 0);
    const bool is_inside = first + i >= 0 && first + i < width;
    chunk.set(i, is_single && is_inside ? T(row[I(first + i) * stride]) : fill);
  }
  if (ALIGNED && (first & (N - 1)) == 0 && first >= 0 && first < width) {
    chunk = *reinterpret_cast<device const Chunk<T, N>*>(row + first);
  }
  return chunk;
}

template <bool ALIGNED, typename T, int N, typename I, typename J>
inline void store_chunk(device T* row, I stride, I width, J first, Chunk<T, N> chunk) {
  if (ALIGNED && (first & (N - 1)) == 0) {
    if (first >= 0 && first < width) *reinterpret_cast<device Chunk<T, N>*>(row + first) = chunk;
    return;
  }
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (first + i >= 0 && first + i < width) row[I(first + i) * stride] = chunk.get(i);
  }
}
