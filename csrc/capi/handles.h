// What the C API's handles are, and how its functions get at them.
#pragma once

#include <forward_list>
#include <memory>
#include <vector>

#include "capi/boundary.h"
#include "core/streams/stream_scope.h"
#include "dispatch/ops.h"

struct ts_stream {
  std::shared_ptr<tinsmith::Stream> stream;
};

struct ts_tensor {
  tinsmith::Tensor tensor;  // has no buffer if this is a scalar
  std::optional<tinsmith::Scalar> scalar;
};

namespace tinsmith::capi {

inline ts_device* handle_of(Device& device) { return reinterpret_cast<ts_device*>(&device); }
inline Device& device_of(ts_device* device) {
  return required(reinterpret_cast<Device*>(device), "device");
}

inline ts_tensor* new_handle(Tensor tensor) { return new ts_tensor{std::move(tensor), {}}; }
// Refuses a scalar.
const Tensor& tensor_of(const ts_tensor* handle, const char* argument);

// One call's work on a stream, and its operands, which must be on that stream's device.
class OnStream {
 public:
  explicit OnStream(ts_stream* handle)
      : stream_(*required(handle, "stream").stream), scope_(stream_) {}

  [[nodiscard]] Stream& stream() const { return stream_; }
  void check_device(const Device& device, const char* argument) const;
  [[nodiscard]] const Tensor& tensor(const ts_tensor* handle, const char* argument) const;
  [[nodiscard]] std::vector<const Tensor*> tensors(ts_tensor* const* handles, size_t count,
                                                   const char* argument) const;
  // For the program's own work on it.
  const Tensor& use(const ts_tensor* handle);
  // These three take a scalar too.
  [[nodiscard]] Value value(const ts_tensor* handle, const char* argument) const;
  const Tensor& operand(const ts_tensor* handle, const char* argument);
  const Tensor* optional(const ts_tensor* handle, const char* argument) {
    return handle != nullptr ? &operand(handle, argument) : nullptr;
  }

 private:
  Stream& stream_;
  StreamScope scope_;
  std::forward_list<Tensor> literals_;
};

template <typename Body>
ts_status on_stream(ts_stream* stream, const Body& body) noexcept {
  return guarded([&] {
    OnStream on(stream);
    body(on);
  });
}

template <typename T, typename Maker>
ts_status produce_on(ts_stream* stream, T* output, const Maker& make) noexcept {
  return produce(output, [&] {
    OnStream on(stream);
    return make(on);
  });
}

// Calls a ts_release_callback when its last copy goes.
using Owner = std::shared_ptr<void>;

Owner make_owner(ts_release_callback release, void* context);
Tensor lay_out(BufferRef buffer, const ts_layout* layout);

// `borrow(owner)` makes a buffer of the caller's memory, and this lays a tensor over it.
template <typename Borrow>
ts_status wrap(const ts_layout* layout, ts_release_callback release, void* context,
               ts_tensor** tensor, const Borrow& borrow) noexcept {
  return guarded([&] {
    const Owner owner = make_owner(release, context);
    ts_tensor*& target = required(tensor, "tensor");
    target = new_handle(lay_out(borrow(owner), layout));
  });
}

}  // namespace tinsmith::capi
