// Devices, tensors, views, DLPack and graphs.
#include <dlpack/dlpack.h>

#include "bench.h"
#include "tinsmith_cuda.h"

namespace tinsmith::sanitized {
namespace {

using namespace std::string_view_literals;

void devices_and_streams() {
  expect(ts_abi_version() == TS_ABI_VERSION && ts_version() == std::string(TINSMITH_VERSION),
         "this version");
  ts_device* best = nullptr;
  size_t count = 0;
  ok(with_each_null(ts_device_list, &best, 1, &count));
  expect(count >= 2 && best == device_named("metal"), "the double first");
  ts_device* device = nullptr;
  ok(with_each_null(ts_device_open, nullptr, &device));
  expect(device == best, "the best device by default");
  refused(ts_device_open("tpu", &device), TS_ERROR_VALUE, "is no device");
  refused(ts_device_open("cpu:7", &device), TS_ERROR_DEVICE, "does not exist");

  ts_stream* stream = nullptr;
  ok(with_each_null(ts_device_stream, device_named("cpu"), &stream));
  Bench b(stream);
  ok(with_each_null(ts_stream_device, stream, &device));
  ok(with_each_null(ts_stream_flush, stream));
  ok(with_each_null(ts_stream_synchronize, stream));
  ok(with_each_null(ts_stream_use, stream, b.tensor({1}, {0})));
  ts_device_info info = {.struct_size = sizeof(info)};
  ok(with_each_null(ts_device_describe, device, &info));
  expect(info.name == "cpu"sv && info.memory_active > 0, "the CPU, with a tensor");
  b.drop_tensors();
  ok(with_each_null(ts_device_clear_cache, device));
  ok(ts_device_describe(device, &info));
  expect(info.memory_active == 0 && info.memory_cached == 0 && info.memory_peak > 0, "no memory");

  int threads = 0;
  ok(ts_set_num_threads(1));
  refused(ts_set_num_threads(0), TS_ERROR_VALUE, "1024");
  ok(with_each_null(ts_get_num_threads, &threads));
  expect(threads == 1, "one thread");
  ts_stream_release(nullptr), ts_tensor_release(nullptr), ts_graph_release(nullptr);
}

void each_thread_has_its_own_message() {
  refused(ts_set_num_threads(-1), TS_ERROR_VALUE, "-1");
  on_threads(3, [](int number) {
    expect(ts_last_error() == ""sv, "no message yet");
    const std::string name = text("device ", number);
    ts_device* device = nullptr;
    for (int step = 0; step < 20; ++step)
      refused(ts_device_open(name.c_str(), &device), TS_ERROR_VALUE, name.c_str());
  });
  refused(TS_OK, TS_OK, "-1");
}

void making_and_reading() {
  for (const char* name : {"cpu", "metal"}) {
    Bench b(device_named(name));
    const int64_t three = 3;
    b.gives(with_each_null(ts_full, b.stream, TS_FLOAT32, &three, 1, 2.5, b.out()),
            {2.5, 2.5, 2.5});
    ok(with_each_null(ts_empty, b.device, TS_FLOAT32, &three, 1, b.out()));
    ts_tensor* x = b.last();
    Floats values = {1, 2, 3};
    ok(with_each_null(ts_tensor_write, b.stream, x, values.data(), 12));
    values = {0, 0, 0};
    ok(with_each_null(ts_tensor_read, b.stream, x, values.data(), 12));
    expect(values == Floats{1, 2, 3}, "what was written");
    refused(ts_tensor_read(b.stream, x, values.data(), 8), TS_ERROR_VALUE, "takes 12");
    refused(ts_tensor_write(b.stream, x, values.data(), SIZE_MAX), TS_ERROR_VALUE, "too many");
    ok(ts_add(b.stream, x, x, &x));
    void* data = nullptr;
    ok(with_each_null(ts_tensor_data, b.stream, x, &data));
    expect(static_cast<float*>(data)[2] == 6, "the queued work to have run");
    ok(ts_tensor_data(b.stream, b.tensor({0}, {}), &data));
    expect(data == nullptr, "no address where there are no elements");
    ts_device* device = nullptr;
    ok(with_each_null(ts_tensor_device, x, &device));
    expect(device == b.device, "its device");
    b.gives(with_each_null(ts_tensor_share, x, b.out()), {2, 4, 6});
    Bench host(device_named("cpu"));
    host.gives(with_each_null(ts_to_device, host.stream, x, host.out()), {2, 4, 6});
    b.holds(b.tensor({2, 0}, {}), {});
  }
}

void shapes_that_cannot_be() {
  Bench b(device_named("cpu"));
  const auto make = [&](const Shape& shape, ts_dtype dtype = TS_FLOAT32) {
    return ts_empty(b.device, dtype, shape.data(), shape.size(), b.out());
  };
  refused(make({2, -1}), TS_ERROR_VALUE, "negative");
  refused(make({INT64_MAX, INT64_MAX, 0}), TS_ERROR_VALUE, "too large");
  refused(make(Shape(17, 1)), TS_ERROR_VALUE, "at most 16");
  refused(make({1}, static_cast<ts_dtype>(13)), TS_ERROR_TYPE, "13 is no ts_dtype");
  refused(make({1}, static_cast<ts_dtype>(-1)), TS_ERROR_TYPE, "-1 is no ts_dtype");
  const int64_t vast = int64_t{1} << 50;
  refused(ts_empty(b.device, TS_INT8, &vast, SIZE_MAX, b.out()), TS_ERROR_VALUE, "at most 16");
  refused(ts_empty(device_named("metal"), TS_INT8, &vast, 1, b.out()), TS_ERROR_MEMORY,
          "out of memory");
}

void wrapped_memory() {
  Bench b(device_named("cpu"));
  Floats values = {0, 1, 2, 3, 4, 5};
  int releases = 0;
  int calls = 0;
  const auto wrap = [&](const Shape& shape, const Shape& strides, int64_t offset,
                        bool read_only = false) {
    const ts_layout layout = {sizeof(layout), TS_FLOAT32,
                              read_only,      shape.size(),
                              shape.data(),   strides.empty() ? nullptr : strides.data(),
                              offset};
    ++calls;
    return ts_wrap(b.device, values.data(), 24, &layout, count_release, &releases, b.out());
  };
  refused(wrap({7}, {}, 0), TS_ERROR_VALUE, "leave the buffer");
  refused(wrap({6}, {}, 4), TS_ERROR_VALUE, "leave the buffer");
  refused(wrap({2}, {-1}, 0), TS_ERROR_VALUE, "leave the buffer");
  refused(wrap({2}, {6}, 0), TS_ERROR_VALUE, "leave the buffer");
  refused(wrap({}, {}, 24), TS_ERROR_VALUE, "leave the buffer");
  refused(wrap({1}, {}, -4), TS_ERROR_VALUE, "leaves the buffer");
  refused(wrap({1}, {}, INT64_MAX), TS_ERROR_VALUE, "leaves the buffer");
  refused(wrap({3}, {INT64_MAX}, 0), TS_ERROR_VALUE, "too large");
  refused(wrap({2}, {INT64_MIN}, 0), TS_ERROR_VALUE, "too large");
  refused(wrap({INT64_MAX, 4}, {}, 0), TS_ERROR_VALUE, "too large");
  refused(wrap({1}, {}, 2), TS_ERROR_BUFFER, "not aligned");
  expect(releases == calls, "a release for each failure");

  b.gives(wrap({1, 2}, {INT64_MIN, 1}, 4), {1, 2});
  b.gives(wrap({2, 2}, {-1, 3}, 4), {1, 4, 0, 3});
  ts_tensor* view = b.last();
  ok(ts_negative(b.stream, view, &view));
  expect(values == Floats{0, -1, 2, -3, -4, 5}, "a write to the caller's memory");
  ok(wrap({6}, {-1}, 20, true));
  view = b.last();
  refused(ts_negative(b.stream, view, &view), TS_ERROR_VALUE, "read-only");
  ok(ts_tensor_read(b.stream, view, values.data(), 24));
  expect(values == Floats{5, -4, -3, 2, -1, 0}, "a read into its own memory");
  expect(releases == calls - 3, "no release while there is a tensor");
  b.drop_tensors();
  expect(releases == calls, "a release for each");

  const ts_layout one = {.struct_size = sizeof(one), .dtype = TS_FLOAT32};
  b.gives(with_each_null(ts_wrap, b.device, values.data(), 4, &one, nullptr, nullptr, b.out()),
          {5});
  refused(ts_wrap(nullptr, values.data(), 4, &one, count_release, &releases, b.out()),
          TS_ERROR_VALUE, "device");
  expect(releases == calls + 1, "a release even with no device");
}

void wrapped_memory_outlives_its_handle() {
  Bench b(device_named("metal"));
  const auto page = std::make_unique<HostPage>(3);
  int releases = 0;
  const ts_layout one = {.struct_size = sizeof(one), .dtype = TS_FLOAT32};
  ts_tensor* x = nullptr;
  ok(ts_wrap(b.device, &page->values[5], 4, &one, count_release, &releases, &x));
  ok(ts_add(b.stream, x, x, b.out()));
  ts_tensor_release(x);
  expect(releases == 0, "no release while work is queued");
  b.holds(b.last(), {6});
  expect(releases == 1, "a release after the wait");
}

void views() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({2, 3}, {0, 1, 2, 3, 4, 5});
  const int64_t swapped[] = {1, 0}, square[] = {2, 2}, any[] = {-1}, steps[] = {1, 2};
  b.gives(with_each_null(ts_permute, x, swapped, 2, b.out()), {0, 3, 1, 4, 2, 5});
  ts_tensor* turned = b.last();
  b.gives(with_each_null(ts_reshape, b.stream, turned, any, 1, b.out()), {0, 3, 1, 4, 2, 5});
  ok(with_each_null(ts_contiguous, b.stream, turned, b.out()));
  ts_layout layout = {.struct_size = sizeof(layout)};
  ok(with_each_null(ts_tensor_layout, b.last(), &layout));
  expect(layout.shape[0] == 3 && layout.strides[0] == 2 && layout.dtype == TS_FLOAT32, "rows of 2");
  b.gives(with_each_null(ts_slice, x, -1, 2, 1, 1, b.out()), {2, 5});
  ts_tensor* column = b.last();
  b.gives(with_each_null(ts_broadcast_to, column, square, 2, b.out()), {2, 2, 5, 5});
  ok(with_each_null(ts_squeeze, column, 1, b.out()));
  ts_tensor* line = b.last();
  ok(with_each_null(ts_unsqueeze, line, 0, b.out()));
  ok(ts_tensor_layout(b.last(), &layout));
  expect(layout.rank == 2 && layout.shape[1] == 2 && layout.byte_offset == 8, "a row");
  b.gives(with_each_null(ts_as_strided, x, square, steps, 2, 1, b.out()), {1, 3, 2, 4});
  b.gives(with_each_null(ts_view, line, TS_INT32, b.out()), {0x40000000, 0x40a00000});
  ts_tensor* fraction = b.tensor({1}, {2.7});
  b.gives(with_each_null(ts_astype, b.stream, fraction, TS_INT8, b.out()), {2});

  refused(ts_slice(x, 1, 1, 3, 1, b.out()), TS_ERROR_INDEX, "leave an axis");
  refused(ts_slice(x, 1, -1, 1, 1, b.out()), TS_ERROR_INDEX, "leave an axis");
  refused(ts_slice(x, 1, 1, INT64_MAX, INT64_MIN, b.out()), TS_ERROR_INDEX, "leave an axis");
  refused(ts_slice(x, 1, 0, 1, 0, b.out()), TS_ERROR_VALUE, "step");
  refused(ts_slice(x, 1, 0, INT64_MIN, 1, b.out()), TS_ERROR_VALUE, "count");
  refused(ts_slice(x, 2, 0, 1, 1, b.out()), TS_ERROR_AXIS, "axis 2");
  b.gives(ts_slice(x, 1, INT64_MAX, 0, INT64_MAX, b.out()), {});
  refused(ts_permute(x, square, 2, b.out()), TS_ERROR_AXIS, "axis 2");
  refused(ts_squeeze(x, 0, b.out()), TS_ERROR_VALUE, "not 1");
  refused(ts_broadcast_to(x, square, 2, b.out()), TS_ERROR_VALUE, "does not broadcast");
  refused(ts_reshape(b.stream, x, square, 2, b.out()), TS_ERROR_VALUE, "can't make");
  refused(ts_as_strided(x, square, steps, 2, INT64_MAX, b.out()), TS_ERROR_VALUE,
          "leave the buffer");
  refused(ts_view(x, TS_INT64, b.out()), TS_ERROR_VALUE, "divide evenly");
}

void dlpack_both_ways() {
  Bench gpu(device_named("metal"));
  Bench b(device_named("cpu"));
  DLManagedTensorVersioned* managed = nullptr;
  ok(with_each_null(ts_to_dlpack, gpu.stream, gpu.tensor({2}, {1, 2}), &managed));
  gpu.drop_tensors();
  b.gives(ts_from_dlpack(managed, b.out()), {1, 2});
  refused(ts_from_dlpack(nullptr, b.out()), TS_ERROR_VALUE, "managed is NULL");

  int deletions = 0;
  float value = 0;
  int64_t one = 1;
  const auto import_with = [&](void (*damage)(DLManagedTensorVersioned&), ts_tensor** result) {
    DLManagedTensorVersioned given = {
        {1, 0},
        &deletions,
        [](DLManagedTensorVersioned* self) { count_release(self->manager_ctx); },
        0,
        {&value, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &one, nullptr, 0}};
    damage(given);
    return ts_from_dlpack(&given, result);
  };
  refused(import_with([](auto&) {}, nullptr), TS_ERROR_VALUE, "tensor is NULL");
  refused(import_with([](auto& given) { given.version.major = 2; }, b.out()), TS_ERROR_BUFFER,
          "DLPack 2");
  refused(import_with([](auto& given) { given.dl_tensor.ndim = -1; }, b.out()), TS_ERROR_VALUE,
          "rank");
  refused(import_with([](auto& given) { given.dl_tensor.shape = nullptr; }, b.out()),
          TS_ERROR_VALUE, "no shape");
  refused(import_with([](auto& given) { given.dl_tensor.data = nullptr; }, b.out()), TS_ERROR_VALUE,
          "no memory");
  refused(import_with([](auto& given) { given.dl_tensor.dtype.bits = 7; }, b.out()), TS_ERROR_TYPE,
          "7 bits");
  expect(deletions == 6, "each to be deleted once");
}

// Gives 2x + 1, and x itself.
ts_status affine(void* one, ts_stream* stream, ts_tensor* const* x, ts_tensor** results) {
  ts_tensor* doubled = nullptr;
  ts_status status = ts_add(stream, x[0], x[0], &doubled);
  if (status == TS_OK) status = ts_add(stream, doubled, static_cast<ts_tensor*>(one), &results[0]);
  ts_tensor_release(doubled);
  results[1] = x[0];
  return status;
}

void graphs() {
  for (const char* name : {"cpu", "metal"}) {
    Bench b(device_named(name));
    ts_tensor* one = b.tensor({2}, {1, 1});
    ts_tensor* x = b.tensor({2}, {3, 4});
    ts_graph* graph = nullptr;
    ok(ts_graph_capture(b.stream, affine, one, &one, 1, 2, &graph));
    ts_graph_info info = {.struct_size = sizeof(info)};
    ok(with_each_null(ts_graph_describe, graph, &info));
    expect(info.launches == 1 && info.arena_bytes == 0, "one fused launch and no arena");
    ts_tensor* results[2] = {};
    ts_tensor* longer = b.tensor({3}, {0, 0, 0});
    refused(ts_graph_replay(b.stream, graph, &longer, 1, results, 2), TS_ERROR_VALUE,
            "was captured as");
    refused(ts_graph_replay(b.stream, graph, &x, 0, results, 2), TS_ERROR_TYPE, "takes 1");
    refused(ts_graph_replay(b.stream, graph, &x, 1, results, 1), TS_ERROR_TYPE, "gives 2");
    refused(ts_graph_replay(Bench(device_named("meta")).stream, graph, &x, 1, results, 2),
            TS_ERROR_VALUE, "the graph is on");
    ok(with_each_null(ts_graph_replay, b.stream, graph, &x, 1, results, 2));
    ts_graph_release(graph);
    b.holds(*b.out() = results[0], {7, 9});
    b.holds(*b.out() = results[1], {3, 4});
  }
}

void captures_that_fail() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({1}, {1});
  ts_graph* graph = nullptr;
  const ts_graph_function reads = [](void*, ts_stream* stream, ts_tensor* const* given,
                                     ts_tensor** results) {
    float value = 0;
    ok(ts_exp(stream, given[0], results));
    return ts_tensor_read(stream, given[0], &value, 4);
  };
  const ts_graph_function idle = [](void*, ts_stream*, ts_tensor* const*, ts_tensor**) {
    return TS_OK;
  };
  refused(ts_graph_capture(b.stream, reads, nullptr, &x, 1, 1, &graph), TS_ERROR_RUNTIME,
          "during a capture");
  refused(ts_graph_capture(b.stream, affine, nullptr, &x, 1, 2, &graph), TS_ERROR_VALUE,
          "y is NULL");
  refused(ts_graph_capture(b.stream, idle, nullptr, &x, 1, 1, &graph), TS_ERROR_VALUE,
          "results is NULL");
  ok(with_each_null(ts_graph_capture, b.stream, idle, nullptr, &x, 1, 0, &graph));
  ts_graph_release(graph);
  b.gives(ts_negative(b.stream, x, b.out()), {-1});
}

void cuda_calls_need_a_cuda_device() {
  Bench b(device_named("cpu"));
  const ts_layout one = {.struct_size = sizeof(one)};
  ts_stream* stream = nullptr;
  uint64_t pointer = 0;
  const char* words = "must be a cuda one";
  refused(with_each_null(ts_cuda_stream, b.device, nullptr, &stream), TS_ERROR_VALUE, words);
  refused(with_each_null(ts_cuda_pointer, b.stream, nullptr, &pointer), TS_ERROR_VALUE, words);
  int releases = 0;
  refused(ts_cuda_wrap(b.device, 256, 1, &one, count_release, &releases, b.out()), TS_ERROR_VALUE,
          words);
  expect(releases == 1, "a release");
}

const ApiScenarios tensor_scenarios({
    SCENARIO(devices_and_streams),
    SCENARIO(each_thread_has_its_own_message),
    SCENARIO(making_and_reading),
    SCENARIO(shapes_that_cannot_be),
    SCENARIO(wrapped_memory),
    SCENARIO(wrapped_memory_outlives_its_handle),
    SCENARIO(views),
    SCENARIO(dlpack_both_ways),
    SCENARIO(graphs),
    SCENARIO(captures_that_fail),
    SCENARIO(cuda_calls_need_a_cuda_device),
});

}  // namespace
}  // namespace tinsmith::sanitized
