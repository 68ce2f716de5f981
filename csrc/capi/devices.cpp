// Devices and their streams.

#include "core/streams/devices.h"
#include "capi/handles.h"

using namespace tinsmith;
using namespace tinsmith::capi;

ts_status ts_device_open(const char* name, ts_device** device) {
  return produce(device,
                 [&] { return handle_of(name != nullptr ? open_device(name) : default_device()); });
}

ts_status ts_device_list(ts_device** devices, size_t capacity, size_t* count) {
  return produce(count, [&] {
    const std::span<ts_device*> listed = span_of(devices, capacity, "devices");
    const std::vector<Device*> usable = usable_devices();
    for (size_t i = 0; i < std::min(capacity, usable.size()); ++i)
      listed[i] = handle_of(*usable[i]);
    return usable.size();
  });
}

ts_status ts_device_describe(ts_device* device, ts_device_info* info) {
  return guarded([&] {
    Device& described = device_of(device);
    const MemoryStats stats = described.buffers().stats();
    write_struct(info,
                 {0, described.label().c_str(), described.name().c_str(), stats.active,
                  stats.cached, stats.peak, stats.cache_limit},
                 "info");
  });
}

ts_status ts_device_clear_cache(ts_device* device) {
  return guarded([&] { device_of(device).buffers().clear(); });
}

ts_status ts_set_num_threads(int count) {
  return guarded([&] { cpu::set_thread_count(count); });
}

ts_status ts_get_num_threads(int* count) { return produce(count, cpu::thread_count); }

ts_status ts_device_stream(ts_device* device, ts_stream** stream) {
  return produce(stream, [&] {
    // The device owns it.
    return new ts_stream{{std::shared_ptr<void>(), &device_of(device).own_stream()}};
  });
}

ts_status ts_stream_device(const ts_stream* stream, ts_device** device) {
  return produce(device, [&] { return handle_of(required(stream, "stream").stream->device()); });
}

ts_status ts_stream_flush(ts_stream* stream) {
  return on_stream(stream, [](OnStream& on) { on.stream().flush(); });
}

ts_status ts_stream_synchronize(ts_stream* stream) {
  return on_stream(stream, [](OnStream& on) { on.stream().synchronize(); });
}

ts_status ts_stream_use(ts_stream* stream, const ts_tensor* tensor) {
  return on_stream(stream, [&](OnStream& on) { on.use(tensor); });
}

void ts_stream_release(ts_stream* stream) { delete stream; }
