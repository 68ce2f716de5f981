// Making packed weights, and getting their values back.
#include "core/streams/devices.h"
#include "dispatch/compose.h"
#include "dispatch/launch.h"
#include "ops/quantized_formats.h"

namespace tinsmith {
namespace {

// Weights come from a file, so the host packs them.
Tensor run_packing(Composition& call, const Dims& shape, Op op, std::string_view name,
                   std::initializer_list<const Tensor*> given) {
  const QuantizedFormat format = format_named(op, name);
  const Tensor target = call.output(packed_shape(op, shape, name), DType::uint8);
  if (!call.has_work()) return call.finish();
  refuse_during_capture("pack weights");
  Device& host = cpu_device();
  const bool is_direct =
      &target.device() == &host && target.is_contiguous() &&
      std::ranges::none_of(given, [&](const Tensor* each) { return may_overlap(*each, target); });
  const Tensor made = is_direct ? target : empty(target.shape, DType::uint8, host);
  const PackArgs args = {shape.first(shape.rank() - 2).product(),
                         shape.back(2),
                         shape.back() / chunk_span(format.packing),
                         format.given_bytes,
                         format.source,
                         format.packing};
  std::array<Tensor, 3> sources;
  std::array bindings = {write(made), Binding{}, Binding{}, Binding{}, by_value(args)};
  for (size_t i = 0; i < given.size(); ++i)
    bindings[1 + i] = read(sources[i] = packed(to_device(*given.begin()[i], host)));
  run_on_cpu(Op::pack_blocks, bindings);
  if (!is_direct) copy_into(to_device(made, target.device()), target);
  return call.finish();
}

// For groups along the last axis. Codes are whole floats.
struct Quantized {
  Tensor codes;
  Tensor scales;
  Tensor biases;
};

Tensor inverse_of(const Tensor& scales) {
  return either(mapped(Op::equal, scales, 0), 0, mapped(Op::divide, 1, scales));
}

// The first two are ggml's rules.
Quantized quantized_groups(const Tensor& x, QuantizedFormat format, DType scale_dtype) {
  const Dims last = {-1};
  if (format.source == BlockFormat::q8_0) {
    const Tensor scales =
        mapped(Op::divide, reduce(Op::max, mapped(Op::abs, x), &last, true, nullptr), 127);
    const Tensor levels = mapped(Op::multiply, x, inverse_of(scales));
    const Tensor sizes = mapped(Op::floor, mapped(Op::add, mapped(Op::abs, levels), 0.5));
    return {mapped(Op::add, mapped(Op::copysign, sizes, levels), 128), scales};
  }
  if (format.source == BlockFormat::q4_0) {
    const Tensor largest = reduce(Op::argmax, mapped(Op::abs, x), &last, true, nullptr);
    const Tensor scales =
        mapped(Op::divide, take(Op::take_along_axis, x, largest, -1, nullptr), -8);
    return {
        mapped(Op::minimum, mapped(Op::add, mapped(Op::multiply, x, inverse_of(scales)), 8.5), 15),
        scales};
  }
  // The codes are chosen for the scale and bias as they will be stored.
  const auto as_stored = [&](const Tensor& values) {
    return cast(cast(values, scale_dtype), DType::float32);
  };
  const int most = (1 << code_bits(format.packing)) - 1;
  const Tensor lowest = as_stored(reduce(Op::min, x, &last, true, nullptr));
  const Tensor range = mapped(Op::subtract, reduce(Op::max, x, &last, true, nullptr), lowest);
  const Tensor scales = as_stored(mapped(Op::divide, range, most));
  const Tensor levels = mapped(Op::multiply, mapped(Op::subtract, x, lowest), inverse_of(scales));
  return {mapped(Op::minimum, mapped(Op::round, levels), most), scales, lowest};
}

// From rows of floats to as many panels as they fill.
void quantize_rows(const Tensor& panels, const Tensor& rows, QuantizedFormat format) {
  const int32_t packing = format.packing;
  const int64_t count = panels.shape[0];
  const int64_t span = chunk_span(packing);
  const int64_t chunks = rows.shape[1] / span;
  const DType scale_dtype = std::array{DType::float16, DType::bfloat16, DType::float32}.at(
      static_cast<size_t>(scale_type(packing)));
  const Tensor whole =
      pad(Op::pad, cast(rows, DType::float32), {0, 0}, {count * panel_rows - rows.shape[0], 0},
          "constant", Scalar::of_integer(0), nullptr);
  const Quantized made =
      quantized_groups(in_shape(whole, {count, panel_rows, chunks, span}), format, scale_dtype);

  const auto lay_out = [&](const Tensor& values, DType dtype, int64_t offset) {
    const int64_t items = values.shape.back();
    const Tensor bytes = slice(in_shape(panels, {count, chunks, chunk_bytes(packing)}), 2, offset,
                               items * panel_rows * size_of(dtype));
    copy_into(permute(values, {0, 2, 3, 1}),
              in_shape(reinterpret(bytes, dtype), {count, chunks, items, panel_rows}));
  };
  lay_out(made.scales, scale_dtype, 0);
  if (has_biases(packing)) lay_out(made.biases, scale_dtype, biases_at(packing));
  Tensor words = reinterpret(cast(made.codes, DType::uint8), DType::uint32);
  if (code_bits(packing) == 4) {
    words = mapped(Op::bitwise_or, slice(words, 3, 0, span / 8, 2),
                   mapped(Op::bitwise_left_shift, slice(words, 3, 1, span / 8, 2), 4));
  }
  lay_out(words, DType::uint32, codes_at(packing));
}

void run_dequantize(const Tensor& out, const Tensor& w, const Tensor* indices,
                    DequantizeArgs args) {
  if (Recorder* recorder = Recorder::deferring()) {
    const auto run = [](const Task& task, const Splice*) {
      run_dequantize(task[0], task[1], task.optional(2), task.as<DequantizeArgs>());
    };
    return recorder->defer({Task::Kind::other, Op::dequantize, args, run, indices != nullptr},
                           {&out, &w, indices});
  }
  Device& device = out.device();
  args.index_type = index_type_of(indices);
  std::array bindings = {write(out), picked(read(w), out.size() * code_bits(args.packing) / 8),
                         read_optional(indices), Binding{}, by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::dequantize, bindings);
  if (indices != nullptr) bindings[3] = device.stream().fault_flag(Op::take);
  launch_threads(device, out.size() / 8, bindings,
                 {"quantized.metal",
                  "dequantize",
                  {shader_type(out.dtype), args.packing, index_type(device, {&out, &w})}});
}

}  // namespace

Tensor pack_blocks(Op op, const Tensor& blocks, std::string_view name, const Tensor* out) {
  Composition call(op, out, {&blocks});
  const QuantizedFormat format = format_named(op, name);
  if (format.source == BlockFormat::affine)
    fail(ErrorKind::value, op, ": ", name,
         " is not made of blocks, but of codes, scales and biases");
  if (blocks.dtype != DType::uint8)
    fail(ErrorKind::type, op, ": blocks is ", blocks.dtype, ", but must be uint8");
  if (blocks.rank() < 2 || blocks.shape.back() % format.given_bytes != 0)
    fail(ErrorKind::value, op, ": blocks has shape ", blocks.shape, ", but ", name,
         " needs rows of whole blocks of ", format.given_bytes, " bytes");
  Dims shape = blocks.shape;
  shape[shape.rank() - 1] = shape.back() / format.given_bytes * chunk_span(format.packing);
  return run_packing(call, shape, op, name, {&blocks});
}

Tensor pack_affine(Op op, const Tensor& codes, const Tensor& scales, const Tensor& biases,
                   int64_t bits, int64_t group_size, const Tensor* out) {
  Composition call(op, out, {&codes, &scales, &biases});
  if (codes.dtype != DType::uint32 || !is_float(scales.dtype) || scales.dtype == DType::float64 ||
      biases.dtype != scales.dtype) {
    fail(ErrorKind::type, op, ": codes, scales and biases are ", codes.dtype, ", ", scales.dtype,
         " and ", biases.dtype, ", but must be uint32, and both float16, bfloat16 or float32");
  }
  const std::string name = text("affine", bits, "_", group_size, "_", scales.dtype);
  const int64_t words = format_named(op, name).given_bytes / 4;
  const int last = scales.rank() - 1;
  if (last < 1 || codes.rank() != scales.rank() || biases.shape != scales.shape ||
      codes.shape.first(last) != scales.shape.first(last) ||
      codes.shape[last] != scales.shape[last] * words) {
    fail(ErrorKind::value, op, ": codes, scales and biases have shapes ", codes.shape, ", ",
         scales.shape, " and ", biases.shape, ", but must be matrices with ", words,
         " words of codes for each scale and bias");
  }
  Dims shape = scales.shape;
  shape[last] *= group_size;
  return run_packing(call, shape, op, name, {&codes, &scales, &biases});
}

Tensor quantize(Op op, const Tensor& x, std::string_view name, const Tensor* out) {
  // Several float32 copies of so many are held at once.
  constexpr int64_t elements_at_once = int64_t{1} << 20;
  Composition call(op, out, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const QuantizedFormat format = format_named(op, name);
  if (!std::ranges::count(std::array{BlockFormat::q8_0, BlockFormat::q4_0, BlockFormat::affine},
                          format.source) ||
      code_bits(format.packing) % 4 != 0)
    fail(ErrorKind::value, op, ": it makes q8_0, q4_0, affine4 and affine8, but not ", name);
  const Tensor target = call.output(packed_shape(op, x.shape, name), DType::uint8);
  if (!call.has_work()) return call.finish();
  const int64_t rows = x.shape.back(2);
  const int64_t panels = target.shape.back(2);
  const Tensor matrices =
      in_shape(call.input(x, dtype), {x.size() / rows / x.shape.back(), rows, x.shape.back()});
  const Tensor made = out == nullptr ? target : empty(target.shape, DType::uint8, call.device());
  const Tensor all = in_shape(made, {matrices.shape[0], panels, target.shape.back()});
  const int64_t together = ceil_div(elements_at_once, panel_rows * x.shape.back());
  for (int64_t matrix = 0; matrix < matrices.shape[0]; ++matrix) {
    for (int64_t first = 0; first < panels; first += together) {
      const int64_t top = first * panel_rows;
      quantize_rows(
          slice(select(all, 0, matrix), 0, first, std::min(together, panels - first)),
          slice(select(matrices, 0, matrix), 0, top, std::min(together * panel_rows, rows - top)),
          format);
    }
  }
  if (out != nullptr) copy_into(made, target);
  return call.finish();
}

Tensor dequantize(Op op, const Tensor& w, std::string_view format, int64_t rows,
                  const Tensor* indices, const Tensor* out) {
  Composition call(indices != nullptr ? Op::take : op, out, {&w, indices});
  Dims shape = unpacked_shape(op, w, format, rows);
  const int64_t depth = shape.back();
  if (indices != nullptr) {
    if (w.rank() != 2)
      fail(ErrorKind::value, op, ": the weights have shape ", shape,
           ", but only a matrix has rows to take");
    shape = indices->shape;
    shape.push_back(depth);
  }
  const bool is_given = out != nullptr && is_16_bit_float(out->dtype);
  const Tensor target = call.output(shape, is_given ? out->dtype : DType::float32);
  const Tensor places =
      indices != nullptr ? packed(call.indices(*indices, -rows, rows - 1)) : Tensor{};
  if (!call.has_work()) return call.finish();
  const bool is_direct = target.is_contiguous() && is_aligned(target, pack_width(target.dtype));
  const Tensor made = is_direct ? target : empty(shape, target.dtype, call.device());
  run_dequantize(made, call.input(w, DType::uint8), indices != nullptr ? &places : nullptr,
                 {target.size() / depth,
                  w.shape.back(),
                  make_divisor(rows),
                  make_divisor(depth / 8),
                  {},
                  format_named(op, format).packing});
  if (!is_direct) copy_into(made, target);
  return call.finish();
}

}  // namespace tinsmith
