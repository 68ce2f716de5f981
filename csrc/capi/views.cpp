// Views, and the conversions that may give one.
#include "core/tensor/views.h"

#include "capi/handles.h"

using namespace tinsmith;
using namespace tinsmith::capi;

namespace {

template <typename Viewer>
ts_status make_view(const ts_tensor* x, ts_tensor** view, const Viewer& viewer) {
  return produce(view, [&] { return new_handle(viewer(tensor_of(x, "x"))); });
}

template <typename Converter>
ts_status convert(ts_stream* stream, const ts_tensor* x, ts_tensor** result,
                  const Converter& converter) {
  return produce_on(stream, result,
                    [&](OnStream& on) { return new_handle(converter(on.tensor(x, "x"))); });
}

}  // namespace

ts_status ts_slice(const ts_tensor* x, int64_t axis, int64_t start, int64_t count, int64_t step,
                   ts_tensor** view) {
  return make_view(x, view,
                   [&](const Tensor& t) { return checked_slice(t, axis, start, count, step); });
}

ts_status ts_permute(const ts_tensor* x, const int64_t* axes, size_t rank, ts_tensor** view) {
  return make_view(x, view,
                   [&](const Tensor& t) { return permute(t, dims_of(axes, rank, "axes")); });
}

ts_status ts_squeeze(const ts_tensor* x, int64_t axis, ts_tensor** view) {
  return make_view(x, view, [&](const Tensor& t) { return squeeze(t, Dims{axis}); });
}

ts_status ts_unsqueeze(const ts_tensor* x, int64_t axis, ts_tensor** view) {
  return make_view(x, view, [&](const Tensor& t) { return unsqueeze(t, axis); });
}

ts_status ts_broadcast_to(const ts_tensor* x, const int64_t* shape, size_t rank, ts_tensor** view) {
  return make_view(x, view,
                   [&](const Tensor& t) { return broadcast_to(t, dims_of(shape, rank, "shape")); });
}

ts_status ts_as_strided(const ts_tensor* x, const int64_t* shape, const int64_t* strides,
                        size_t rank, int64_t offset, ts_tensor** view) {
  return make_view(x, view, [&](const Tensor& t) {
    return as_strided(t, dims_of(shape, rank, "shape"), dims_of(strides, rank, "strides"), offset);
  });
}

ts_status ts_view(const ts_tensor* x, ts_dtype dtype, ts_tensor** view) {
  return make_view(x, view, [&](const Tensor& t) { return reinterpret(t, dtype_of(dtype)); });
}

ts_status ts_reshape(ts_stream* stream, const ts_tensor* x, const int64_t* shape, size_t rank,
                     ts_tensor** result) {
  return convert(stream, x, result,
                 [&](const Tensor& t) { return reshape(t, dims_of(shape, rank, "shape")); });
}

ts_status ts_contiguous(ts_stream* stream, const ts_tensor* x, ts_tensor** result) {
  return convert(stream, x, result, contiguous);
}

ts_status ts_astype(ts_stream* stream, const ts_tensor* x, ts_dtype dtype, ts_tensor** result) {
  return convert(stream, x, result, [&](const Tensor& t) { return cast(t, dtype_of(dtype)); });
}

ts_status ts_to_device(ts_stream* stream, const ts_tensor* x, ts_tensor** result) {
  return produce_on(stream, result, [&](OnStream& on) {
    return new_handle(to_device(tensor_of(x, "x"), on.stream().device()));
  });
}
