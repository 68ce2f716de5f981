#include "backends/cpu/kernels/map.h"
#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

#include "lib/elementwise.h"

template <typename T, size_t>
using Repeated = T;

// Only the loops that the op's domain can reach are compiled.
template <typename Functor, Op OP, size_t... INPUT>
Loop loop_for(DType dtype) {
  constexpr size_t arity = sizeof...(INPUT);
  constexpr bool only_floats = traits(OP).works_in_floats();
  const auto on_integers = []<typename T>(Tag<T>) -> LoopFunction {
    return PlainLoop<Functor, std::conditional_t<traits(OP).has(op_rows::gives_bool), uint8_t, T>,
                     Repeated<T, INPUT>...>::run;
  };
  if constexpr (traits(OP).domain == Domain::booleans) {
    return {on_integers(Tag<uint8_t>()), arity, dtype, dtype};
  } else {
    if constexpr (!only_floats) {
      if (!is_float(dtype)) return {with_integer_type(dtype, on_integers), arity, dtype, dtype};
    }
    return {float_loop<Functor, INPUT...>, arity, dtype, dtype, true, only_floats};
  }
}

DType compute_dtype_of(Bindings bindings) {
  return compute_dtype(static_cast<DType>(bindings.back().as<MapArgs>().dtype));
}

// These change only the sign bit, so a 16-bit float need not be converted.
template <typename Functor>
struct OnSignBit {
  static uint16_t apply(uint16_t bits) {
    return std::is_same_v<Functor, Abs> ? bits & 0x7fff : bits ^ 0x8000;
  }
};

template <Op OP, typename Functor>
void elementwise(Bindings bindings) {
  MapLines lines = map_lines(bindings);
  if constexpr (std::is_same_v<Functor, Abs> || std::is_same_v<Functor, Negative>) {
    if (is_16_bit_float(lines[1].dtype)) {
      lines[0].dtype = lines[1].dtype = DType::uint16;
      return run_map(bindings, lines,
                     {PlainLoop<OnSignBit<Functor>, uint16_t, uint16_t>::run, 1, DType::uint16});
    }
  }
  constexpr size_t arity = std::ranges::count_if(traits(OP).parameters, &OpParameter::is_operand);
  const Loop loop = [&]<size_t... INPUT>(std::index_sequence<INPUT...>) {
    return loop_for<Functor, OP, INPUT...>(compute_dtype_of(bindings));
  }(std::make_index_sequence<arity>());
  // A test gives only 0 and 1, which need not be normalised.
  if constexpr (traits(OP).has(op_rows::gives_bool)) lines[0].dtype = DType::uint8;
  run_map(bindings, lines, loop);
}

void where(Bindings bindings) {
  const DType bits = compute_dtype_of(bindings);
  const LoopFunction function = with_width(
      size_of(bits), []<typename T>(Tag<T>) { return PlainLoop<Where, T, uint8_t, T, T>::run; });
  MapLines lines = map_lines(bindings);
  // The loop takes any byte but zero for true, so the condition need not be normalised first.
  const bool is_bool = lines[1].dtype == DType::boolean;
  if (is_bool) lines[1].dtype = DType::uint8;
  run_map(bindings, lines, {function, 3, is_bool ? DType::uint8 : DType::boolean, bits});
}

}  // namespace

void add_elementwise_kernels(KernelTable& table) {
  table[Op::where] = where;
#define ELEMENTWISE(name, function, Functor, ...) table[Op::name] = elementwise<Op::name, Functor>;
#include "op_table.h"
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
