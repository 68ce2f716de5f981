#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

#include "lib/elementwise.h"

template <typename T, size_t>
using Repeated = T;

// Takes any byte but zero as true, so that booleans need no pass of their own to be normalised.
template <typename Functor>
struct OnTruths {
  static uint8_t apply(auto... bytes) { return Functor::apply(uint8_t{bytes != 0}...) != 0; }
};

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
    return {PlainLoop<OnTruths<Functor>, uint8_t, Repeated<uint8_t, INPUT>...>::run, arity,
            DType::uint8, DType::uint8};
  } else if constexpr (traits(OP).domain == Domain::bits) {
    return {with_width(size_of(dtype), on_integers), arity, dtype, dtype};
  } else if constexpr (traits(OP).domain == Domain::integers) {
    return {with_integer_type(dtype, on_integers), arity, dtype, dtype};
  } else {
    if constexpr (!only_floats) {
      if (!is_float(dtype)) return {with_integer_type(dtype, on_integers), arity, dtype, dtype};
    }
    return {float_loop<Functor, INPUT...>, arity, dtype, dtype, true, only_floats};
  }
}

// These change only the sign bit, so a 16-bit float need not be converted.
template <typename Functor>
struct OnSignBit {
  static uint16_t apply(uint16_t bits) {
    return std::is_same_v<Functor, Abs> ? bits & 0x7fff : bits ^ 0x8000;
  }
};

template <Op OP, typename Functor>
Loop choose_loop(DType dtype, MapLines& lines) {
  if constexpr (std::is_same_v<Functor, Abs> || std::is_same_v<Functor, Negative>) {
    if (is_16_bit_float(lines[1].dtype)) {
      lines[0].dtype = lines[1].dtype = DType::uint16;
      return {PlainLoop<OnSignBit<Functor>, uint16_t, uint16_t>::run, 1, DType::uint16};
    }
  }
  if constexpr (traits(OP).domain == Domain::booleans) {
    for (Line& line : lines) line.dtype = DType::uint8;
  }
  // A test gives only 0 and 1, which need not be normalised.
  if constexpr (traits(OP).has(op_rows::gives_bool)) lines[0].dtype = DType::uint8;
  constexpr size_t arity = std::ranges::count_if(traits(OP).parameters, &OpParameter::is_operand);
  return [&]<size_t... INPUT>(std::index_sequence<INPUT...>) {
    return loop_for<Functor, OP, INPUT...>(compute_dtype(dtype));
  }(std::make_index_sequence<arity>());
}

Loop choose_where(DType bits, MapLines& lines) {
  const LoopFunction function = with_width(
      size_of(bits), []<typename T>(Tag<T>) { return PlainLoop<Where, T, uint8_t, T, T>::run; });
  lines[0].dtype = lines[2].dtype = lines[3].dtype = bits;
  // The loop takes any byte but zero for true, so the condition need not be normalised first.
  const bool is_bool = lines[1].dtype == DType::boolean;
  if (is_bool) lines[1].dtype = DType::uint8;
  return {function, 3, is_bool ? DType::uint8 : DType::boolean, bits};
}

Loop choose_next_after(DType bits, MapLines&) {
  return {bits == DType::int32 ? PlainLoop<NextAfter, int32_t, int32_t, int32_t, int32_t>::run
                               : PlainLoop<NextAfter, int16_t, int16_t, int16_t, int16_t>::run,
          3, bits, bits};
}

template <LoopChoice CHOOSE>
void elementwise(Bindings bindings) {
  MapLines lines = map_lines(bindings);
  const Loop loop = CHOOSE(static_cast<DType>(bindings.back().as<MapArgs>().dtype), lines);
  run_map(bindings, lines, loop);
}

}  // namespace

LoopChoice loop_choice(Op op) {
  switch (op) {
#define ELEMENTWISE(name, function, Functor, ...) \
  case Op::name: return choose_loop<Op::name, Functor>;
#include "op_table.h"
    case Op::where: return choose_where;
    case Op::nextafter: return choose_next_after;
    default: return choose_cast;
  }
}

void add_elementwise_kernels(KernelTable& table) {
  table[Op::where] = elementwise<choose_where>;
  table[Op::nextafter] = elementwise<choose_next_after>;
  table[Op::chain] = run_chain;
#define ELEMENTWISE(name, function, Functor, ...) \
  table[Op::name] = elementwise<choose_loop<Op::name, Functor>>;
#include "op_table.h"
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
