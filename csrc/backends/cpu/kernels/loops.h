// The innermost loops of element-wise ops, made from a functor.
#pragma once

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// Takes the output's line and then each input's. The output may be one of the inputs. If it
// streams, it must start a cache line.
using LoopFunction = void (*)(const Line* lines, int64_t count);

// For contiguous lines of these types, in a loop that the compiler vectorises.
template <typename Functor, typename Out, typename... In>
struct PlainLoop {
  static void run(const Line* lines, int64_t count) {
    [&]<size_t... INPUT>(std::index_sequence<INPUT...>) {
      over(reinterpret_cast<Out*>(lines[0].data), count, lines[0].streams,
           reinterpret_cast<const In*>(lines[1 + INPUT].data)...);
    }(std::index_sequence_for<In...>());
  }

 private:
  [[gnu::always_inline]] static void fill(Out* out, int64_t count, const In*... inputs) {
    TINSMITH_INDEPENDENT
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Out>(Functor::apply(inputs[i]...));
  }

  static void over(Out* out, int64_t count, bool streams, const In*... inputs) {
    // Streaming pays only from the loop that reads, so that reads and writes overlap.
    constexpr int64_t batch = 2 * cache_line / sizeof(Out);
    int64_t done = 0;
    if constexpr (sizeof(Out) == 2 || sizeof(Out) == 4) {
      for (; streams && done + batch <= count; done += batch) {
        Out values[batch];
        fill(values, batch, (inputs + done)...);
        for (int64_t i = 0; i < batch; i += sizeof(Floats) / sizeof(Out))
          stream(out + done + i, load_bits<Floats>(values + i));
      }
    }
    fill(out + done, count - done, (inputs + done)...);
  }
};

// Floats go several vectors at a time. One test of each line's dtype then costs little, so a single
// loop serves them all, and converts in registers.
inline constexpr int64_t group_vectors = 4;
inline constexpr int64_t group_length = group_vectors * lanes;

template <typename Vector>
using Group = std::array<Vector, group_vectors>;

template <typename T>
[[gnu::always_inline]] inline Group<Floats> load_group(const std::byte* data, int64_t first) {
  const T* source = reinterpret_cast<const T*>(data) + first;
  return {load(source), load(source + lanes), load(source + 2 * lanes), load(source + 3 * lanes)};
}

[[gnu::always_inline]] inline Group<Floats> load_group(const Line& line, int64_t first) {
  if (line.dtype == DType::float16) return load_group<Half>(line.data, first);
  if (line.dtype == DType::bfloat16) return load_group<BFloat>(line.data, first);
  if (line.stride != 0) return load_group<float>(line.data, first);
  const Floats same = splat(*reinterpret_cast<const float*>(line.data));
  return {same, same, same, same};
}

template <typename T>
[[gnu::always_inline]] inline void store_group(const Line& line, int64_t first,
                                               const Group<Floats>& group) {
  T* target = reinterpret_cast<T*>(line.data) + first;
  using Stored = std::conditional_t<sizeof(T) == sizeof(float), Floats, Shorts>;
  Group<Stored> stored;
  for (size_t i = 0; i < group_vectors; ++i) store(reinterpret_cast<T*>(&stored[i]), group[i]);
  if (line.streams) {
    for (size_t i = 0; i < group_vectors; ++i) stream(target + i * lanes, stored[i]);
  } else {
    for (size_t i = 0; i < group_vectors; ++i) store_bits(target + i * lanes, stored[i]);
  }
}

[[gnu::always_inline]] inline void store_group(const Line& line, int64_t first,
                                               const Group<Floats>& group) {
  if (line.dtype == DType::float32) return store_group<float>(line, first, group);
  if (line.dtype == DType::float16) return store_group<Half>(line, first, group);
  store_group<BFloat>(line, first, group);
}

[[gnu::always_inline]] inline void store_group(const Line& line, int64_t first,
                                               const Group<Ints>& truths) {
  const auto masks = as<std::array<int32_t, group_length>>(truths);
  auto* target = reinterpret_cast<uint8_t*>(line.data) + first;
  for (size_t i = 0; i < group_length; ++i) target[i] = static_cast<uint8_t>(masks[i]) & 1U;
}

// For whole groups of contiguous lines of any float dtype. An input may also be one float32, with
// a stride of 0.
template <typename Functor, size_t... INPUT>
[[gnu::flatten]] void float_loop(const Line* lines, int64_t count) {
  const std::array own = {lines[0], lines[1 + INPUT]...};
  for (int64_t first = 0; first < count; first += group_length) {
    const std::array<Group<Floats>, sizeof...(INPUT)> in = {load_group(own[1 + INPUT], first)...};
    const auto at = [&](size_t i) { return Functor::apply(in[INPUT][i]...); };
    store_group(own[0], first, std::array{at(0), at(1), at(2), at(3)});
  }
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
