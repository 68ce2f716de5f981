#include "args/normal_tail.h"
#include "backends/cpu/kernels/families.h"
#include "backends/cpu/kernels/map.h"
#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// These are bound by arithmetic, which streaming would only hold up.
template <typename Function, size_t... INPUT>
[[gnu::flatten]] void vector_loop(void* out, const void* const* inputs, int64_t count, bool) {
  transform(static_cast<float*>(out), count, Function(),
            static_cast<const float*>(inputs[INPUT])...);
}

template <typename Function, typename Out, typename... In>
void apply_to_each(Out* out, int64_t count, bool streams, const In*... inputs) {
  generate(out, count, streams,
           [=](int64_t i) { return static_cast<Out>(Function()(inputs[i]...)); });
}

template <typename Function, typename Out, typename T, size_t... INPUT>
void plain_loop(void* out, const void* const* inputs, int64_t count, bool streams) {
  apply_to_each<Function>(static_cast<Out*>(out), count, streams,
                          static_cast<const T*>(inputs[INPUT])...);
}

// A function of vectors of floats.
template <size_t... INPUT, typename Function>
Kernel on_floats(Function) {
  return [](Bindings bindings) {
    run_map(bindings, sizeof...(INPUT), vector_loop<Function, INPUT...>, 4);
  };
}

// A function of scalars of any compute type.
template <size_t... INPUT, typename Function>
Kernel on_numbers(Function) {
  return [](Bindings bindings) {
    const Loop loop = with_compute_type(bindings[1].dtype, []<typename T>(Tag<T>) -> Loop {
      constexpr bool compares = std::is_same_v<decltype(Function()(T(INPUT)...)), bool>;
      return plain_loop<Function, std::conditional_t<compares, uint8_t, T>, T, INPUT...>;
    });
    run_map(bindings, sizeof...(INPUT), loop, 1);
  };
}

constexpr auto negative = []<typename T>(T x) { return -static_cast<Wrapping<T>>(x); };

constexpr auto absolute = []<typename T>(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else {
    return x > 0 || std::is_unsigned_v<T> ? x : static_cast<T>(negative(x));
  }
};

Floats gated(Floats x, Floats logit) { return x / (1.0F + exp(-logit)); }

Floats gelu(Floats x) {
  const Floats tail = exp_nonpositive(-0.5F * x * x) * scaled_normal_tail(magnitude_of(x));
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

void where(Bindings bindings) {
  const Loop loop = with_width(size_of(bindings[0].dtype), []<typename T>(Tag<T>) -> Loop {
    return [](void* out, const void* const* inputs, int64_t count, bool streams) {
      using Pick = decltype([](uint8_t condition, T x, T y) { return condition != 0 ? x : y; });
      apply_to_each<Pick>(static_cast<T*>(out), count, streams,
                          static_cast<const uint8_t*>(inputs[0]), static_cast<const T*>(inputs[1]),
                          static_cast<const T*>(inputs[2]));
    };
  });
  // The loop takes any byte but zero for true, so the condition need not be normalised first.
  std::array<Binding, 2 + map_inputs> as_bytes;
  std::ranges::copy(bindings, as_bytes.begin());
  as_bytes[1].dtype = DType::uint8;
  run_map(as_bytes, 3, loop, 1);
}

}  // namespace

void add_elementwise_kernels(KernelTable& table) {
  table[Op::where] = where;
  table[Op::negative] = on_numbers<0>(negative);
  table[Op::abs] = on_numbers<0>(absolute);
  table[Op::relu] = on_numbers<0>([]<typename T>(T x) { return std::max(x, T{0}); });
  table[Op::logical_not] = on_numbers<0>([](auto x) { return x == 0; });
  table[Op::exp] = on_floats<0>([](Floats x) { return exp(x); });
  table[Op::log] = on_floats<0>([](Floats x) { return log(x); });
  table[Op::sqrt] = on_floats<0>([](Floats x) { return sqrt(x); });
  table[Op::rsqrt] = on_floats<0>([](Floats x) { return 1.0F / sqrt(x); });
  table[Op::sin] = on_floats<0>([](Floats x) { return sine_or_cosine<false>(x); });
  table[Op::cos] = on_floats<0>([](Floats x) { return sine_or_cosine<true>(x); });
  table[Op::tanh] = on_floats<0>([](Floats x) { return tanh(x); });
  table[Op::sigmoid] = on_floats<0>([](Floats x) { return gated(splat(1.0F), x); });
  table[Op::silu] = on_floats<0>([](Floats x) { return gated(x, x); });
  table[Op::gelu] = on_floats<0>([](Floats x) { return gelu(x); });
  table[Op::gelu_tanh] = on_floats<0>([](Floats x) { return gated(x, gelu_logit(x)); });
  table[Op::add] =
      on_numbers<0, 1>([]<typename T>(T x, T y) { return Wrapping<T>(x) + Wrapping<T>(y); });
  table[Op::subtract] =
      on_numbers<0, 1>([]<typename T>(T x, T y) { return Wrapping<T>(x) - Wrapping<T>(y); });
  table[Op::multiply] =
      on_numbers<0, 1>([]<typename T>(T x, T y) { return Wrapping<T>(x) * Wrapping<T>(y); });
  table[Op::divide] = on_floats<0, 1>([](Floats x, Floats y) { return x / y; });
  table[Op::swiglu] =
      on_floats<0, 1>([](Floats gate, Floats up) { return gated(gate, gate) * up; });
  table[Op::maximum] = on_numbers<0, 1>(maximum);
  table[Op::minimum] = on_numbers<0, 1>(minimum);
  table[Op::equal] = on_numbers<0, 1>([](auto x, auto y) { return x == y; });
  table[Op::not_equal] = on_numbers<0, 1>([](auto x, auto y) { return x != y; });
  table[Op::less] = on_numbers<0, 1>([](auto x, auto y) { return x < y; });
  table[Op::less_equal] = on_numbers<0, 1>([](auto x, auto y) { return x <= y; });
  table[Op::clip] = on_numbers<0, 1, 2>(
      [](auto x, auto low, auto high) { return minimum(maximum(x, low), high); });
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
