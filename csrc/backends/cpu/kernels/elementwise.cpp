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
  Loop loop = {nullptr, sizeof...(INPUT), {dtype, dtype, dtype}};
  constexpr bool only_floats = traits(OP).works_in_floats();
  const auto on_integers = []<typename T>(Tag<T>) -> LoopFunction {
    return PlainLoop<Functor, std::conditional_t<traits(OP).has(op_rows::gives_bool), uint8_t, T>,
                     Repeated<T, INPUT>...>::run;
  };
  if constexpr (traits(OP).domain == Domain::booleans) {
    loop.function = on_integers(Tag<uint8_t>());
  } else if (is_float(dtype)) {
    loop = {float_loop<Functor, INPUT...>, loop.arity, loop.reads, true, only_floats};
  } else if constexpr (!only_floats) {
    loop.function = with_integer_type(dtype, on_integers);
  }
  return loop;
}

DType compute_dtype_of(Bindings bindings) {
  return compute_dtype(static_cast<DType>(bindings.back().as<MapArgs>().dtype));
}

// The same bindings, but that some are taken for another dtype of their width.
std::array<Binding, 2 + map_inputs> taken_for(DType dtype, Bindings bindings, auto... operands) {
  std::array<Binding, 2 + map_inputs> changed;
  std::ranges::copy(bindings, changed.begin());
  ((changed[operands].dtype = dtype), ...);
  return changed;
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
  if constexpr (std::is_same_v<Functor, Abs> || std::is_same_v<Functor, Negative>) {
    if (is_16_bit_float(bindings[1].dtype)) {
      return run_map(taken_for(DType::uint16, bindings, 0, 1),
                     {PlainLoop<OnSignBit<Functor>, uint16_t, uint16_t>::run, 1, {DType::uint16}});
    }
  }
  constexpr OpTraits row = traits(OP);
  constexpr size_t arity = std::ranges::count_if(row.parameters, &OpParameter::is_operand);
  const Loop loop = [&]<size_t... INPUT>(std::index_sequence<INPUT...>) {
    return loop_for<Functor, OP, INPUT...>(compute_dtype_of(bindings));
  }(std::make_index_sequence<arity>());
  // A test gives only 0 and 1, which need not be normalised.
  row.has(op_rows::gives_bool) ? run_map(taken_for(DType::uint8, bindings, 0), loop)
                               : run_map(bindings, loop);
}

void where(Bindings bindings) {
  const DType bits = compute_dtype_of(bindings);
  const LoopFunction function = with_width(
      size_of(bits), []<typename T>(Tag<T>) { return PlainLoop<Where, T, uint8_t, T, T>::run; });
  if (bindings[1].dtype != DType::boolean)
    return run_map(bindings, {function, 3, {DType::boolean, bits, bits}});
  // The loop takes any byte but zero for true, so the condition need not be normalised first.
  run_map(taken_for(DType::uint8, bindings, 1), {function, 3, {DType::uint8, bits, bits}});
}

}  // namespace

void add_elementwise_kernels(KernelTable& table) {
  table[Op::where] = where;
#define ELEMENTWISE(name, function, Functor, ...) table[Op::name] = elementwise<Op::name, Functor>;
#include "op_table.h"
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
