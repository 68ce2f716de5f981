// All formats are repacked to one layout, and a format is a number that describes it. So a new one
// is a row here, and a case in the CPU's repack.cpp.
#include "ops/quantized_formats.h"

#include <map>

#include "core/errors.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

using Formats = std::map<std::string, QuantizedFormat, std::less<>>;

Formats all_formats() {
  using enum BlockFormat;
  // clang-format off
  Formats formats = {
    //                              bits zero span scale           bias   step table      bytes
    {"q4_0",   {q4_0,   packing_of(4,   8,   32,  scale_half,     false),                18}},
    {"q4_1",   {q4_1,   packing_of(4,   0,   32,  scale_half,     true),                 20}},
    {"q5_0",   {q5_0,   packing_of(5,   16,  32,  scale_half,     false),                22}},
    {"q5_1",   {q5_1,   packing_of(5,   0,   32,  scale_half,     true),                 24}},
    {"q8_0",   {q8_0,   packing_of(8,   128, 32,  scale_half,     false),                34}},
    {"q2_k",   {q2_k,   packing_of(2,   0,   256, scale_half,     true,  16),            84}},
    {"q3_k",   {q3_k,   packing_of(3,   4,   256, scale_half,     false, 16),            110}},
    {"q4_k",   {q4_k,   packing_of(4,   0,   256, scale_half,     true,  32),            144}},
    {"q5_k",   {q5_k,   packing_of(5,   0,   256, scale_half,     true,  32),            176}},
    {"q6_k",   {q6_k,   packing_of(6,   32,  256, scale_half,     false, 16),            210}},
    {"iq4_nl", {iq4_nl, packing_of(4,   128, 32,  scale_half,     false, 0,  iq4_table), 18}},
    {"iq4_xs", {iq4_xs, packing_of(4,   128, 256, scale_half,     false, 32, iq4_table), 136}},
    {"mxfp4",  {mxfp4,  packing_of(4,   12,  32,  scale_exponent, false, 0,  fp4_table), 17}},
  };
  // clang-format on
  for (const int bits : {2, 3, 4, 5, 6, 8}) {
    for (const int span : {32, 64, 128}) {
      for (const auto& [dtype, type] : {std::pair(DType::float16, scale_half),
                                        {DType::bfloat16, scale_bfloat},
                                        {DType::float32, scale_float}}) {
        formats[text("affine", bits, "_", span, "_", dtype)] = {
            affine, packing_of(bits, 0, span, type, true), span * bits / 8};
      }
    }
  }
  return formats;
}

}  // namespace

QuantizedFormat format_named(Op op, std::string_view name) {
  static const Formats& formats = *new Formats(all_formats());
  if (const auto found = formats.find(name); found != formats.end()) return found->second;
  std::string known;
  for (const auto& [each, format] : formats)
    known += format.source != BlockFormat::affine ? each + ", " : "";
  fail(ErrorKind::value, op, ": the format '", name, "' is unknown; there are ", known,
       "and affine codes of 2, 3, 4, 5, 6 or 8 bits in groups of 32, 64 or 128");
}

Dims packed_shape(Op op, const Dims& shape, std::string_view format) {
  const int32_t packing = format_named(op, format).packing;
  const int64_t span = chunk_span(packing);
  if (shape.rank() < 2 || shape.back() % span != 0)
    fail(ErrorKind::value, op, ": the weights have shape ", shape, ", but ", format,
         " needs two axes or more, the last a multiple of ", span);
  Dims packed = shape.first(shape.rank() - 2);
  packed.push_back(ceil_div(shape.back(2), panel_rows));
  packed.push_back(shape.back() / span * chunk_bytes(packing));
  return packed;
}

Dims unpacked_shape(Op op, const Tensor& w, std::string_view format, int64_t rows) {
  const int32_t packing = format_named(op, format).packing;
  if (w.dtype != DType::uint8 || w.rank() < 2 || w.shape.back() % chunk_bytes(packing) != 0 ||
      rows < 0 || rows > w.shape.back(2) * panel_rows ||
      ceil_div(rows, panel_rows) != w.shape.back(2) || !w.is_contiguous() ||
      !is_aligned(w, pack_bytes)) {
    fail(ErrorKind::value, op, ": w is ", w.dtype, " of shape ", w.shape,
         ", and so not what packing ", rows, " rows of ", format,
         " gave; that is contiguous and aligned");
  }
  Dims shape = w.shape.first(w.rank() - 2);
  shape.push_back(rows);
  shape.push_back(w.shape.back() / chunk_bytes(packing) * chunk_span(packing));
  checked_bytes(shape, 4);
  return shape;
}

}  // namespace tinsmith
