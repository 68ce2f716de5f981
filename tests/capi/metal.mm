// Ops in the program's own command buffers, on the double.
#include <thread>

#include "bench.h"
#include "classes.h"
#include "tinsmith_metal.h"

namespace tinsmith::sanitized {
namespace {

constexpr int64_t length = 4;

// A program with a queue of its own, which it lends to tinsmith.
struct App {
  id<MTLDevice> gpu = MTLCreateSystemDefaultDevice();
  id<MTLCommandQueue> queue = [gpu newCommandQueue];
  ts_device* device = nullptr;

  App() { ok(ts_metal_device(gpu, queue, &device)); }

  [[nodiscard]] id<MTLBuffer> buffer(
      float value, MTLResourceOptions options = MTLResourceStorageModeShared) const {
    id<MTLBuffer> made = [gpu newBufferWithLength:length * sizeof(float) options:options];
    if (made.contents != nullptr) std::fill_n(static_cast<float*>(made.contents), length, value);
    return made;
  }

  ts_tensor* wrap(Bench& bench, id<MTLBuffer> wrapped, int* releases = nullptr) const {
    const ts_layout layout = {
        .struct_size = sizeof(layout), .dtype = TS_FLOAT32, .rank = 1, .shape = &length};
    ok(ts_metal_wrap(device, wrapped, &layout, releases != nullptr ? count_release : nullptr,
                     releases, bench.out()));
    return bench.last();
  }

  [[nodiscard]] ts_stream* stream(id<MTLCommandBuffer> commands) const {
    ts_stream* made = nullptr;
    ok(ts_metal_stream(device, commands, &made));
    return made;
  }

  [[nodiscard]] ts_device_info memory() const {
    ts_device_info info = {.struct_size = sizeof(info)};
    ok(ts_device_describe(device, &info));
    return info;
  }
};

void finish(id<MTLCommandBuffer> commands) {
  [commands commit];
  [commands waitUntilCompleted];
  expect(commands.error == nil, commands.error.localizedDescription.UTF8String);
}

bool is_all(id<MTLBuffer> buffer, float value) {
  return std::count(static_cast<float*>(buffer.contents),
                    static_cast<float*>(buffer.contents) + length, value) == length;
}

// Doubles x `times` over, by way of tensors that are dropped at once.
void double_up(ts_stream* stream, ts_tensor* x, int times) {
  for (int step = 0; step < times; ++step) {
    ts_tensor* sum = nullptr;
    ok(ts_add(stream, x, x, &sum));
    ok(ts_copy(stream, sum, &x));
    ts_tensor_release(sum);
  }
}

template <void (*scenario)(const App&)>
void in_an_app() {
  @autoreleasepool {
    scenario(App());
  }
}

void nothing_is_committed_and_scratch_is_reused(const App& app) {
  id<MTLBuffer> data = app.buffer(1);
  id<MTLCommandBuffer> commands = [app.queue commandBuffer];
  Bench b(app.stream(commands));
  ts_tensor* x = app.wrap(b, data);
  const long commits = metal_double::value("commits");
  double_up(b.stream, x, 60);
  ok(ts_stream_flush(b.stream));
  refused(ts_stream_synchronize(b.stream), TS_ERROR_RUNTIME, "has not completed");
  expect(metal_double::value("commits") == commits && is_all(data, 1), "nothing to have run");
  expect(app.memory().memory_peak == 256, "one buffer for all the sums");
  finish(commands);
  ok(ts_stream_synchronize(b.stream));
  b.holds(x, Floats(length, 0x1p60F));
  refused(ts_exp(b.stream, x, &x), TS_ERROR_RUNTIME, "has been committed");
  refused(ts_metal_stream(app.device, commands, &b.stream), TS_ERROR_RUNTIME, "has been committed");
}

void an_open_encoder_stays_open_and_in_order(const App& app) {
  for (const MTLDispatchType type : {MTLDispatchTypeSerial, MTLDispatchTypeConcurrent}) {
    id<MTLBuffer> data = app.buffer(1);
    id<MTLCommandBuffer> commands = [app.queue commandBuffer];
    id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoderWithDispatchType:type];
    Bench b(app.stream(commands));
    ts_tensor* x = app.wrap(b, data);
    const long barriers = metal_double::value("barriers");
    ok(ts_metal_set_encoder(b.stream, encoder));
    double_up(b.stream, x, 2);
    expect(metal_double::value("barriers") - barriers == (type == MTLDispatchTypeSerial ? 0 : 8),
           "a barrier on each side of a concurrent dispatch");
    [encoder endEncoding];
    ok(ts_metal_set_encoder(b.stream, nil));
    double_up(b.stream, x, 1);
    finish(commands);
    expect(is_all(data, 8), "three doublings");
  }
}

void memory_outlives_unretained_references(const App& app) {
  id<MTLBuffer> result = app.buffer(0);
  id<MTLCommandBuffer> commands = [app.queue commandBufferWithUnretainedReferences];
  int releases = 0;
  @autoreleasepool {
    Bench b(app.stream(commands));
    ts_tensor* x = app.wrap(b, app.buffer(3), &releases);
    ts_tensor* y = app.wrap(b, result);
    double_up(b.stream, x, 2);
    ok(ts_copy(b.stream, x, &y));
  }
  ok(ts_device_clear_cache(app.device));
  expect(releases == 0 && app.memory().memory_active > 0, "all to be kept");
  finish(commands);
  ok(ts_device_clear_cache(app.device));
  expect(is_all(result, 12) && releases == 1 && app.memory().memory_active == 0, "all to be freed");
}

// Each may run at any time, beside the others.
void command_buffers_never_share_scratch(const App& app) {
  Bench own(app.device);
  id<MTLCommandBuffer> commands[] = {[app.queue commandBuffer],
                                     [[app.gpu newCommandQueue] commandBuffer]};
  id<MTLBuffer> data[] = {app.buffer(1), app.buffer(10)};
  for (int i = 0; i < 2; ++i)
    double_up(Bench(app.stream(commands[i])).stream, app.wrap(own, data[i]), 1);
  double_up(own.stream, app.wrap(own, app.buffer(0)), 1);
  expect(app.memory().memory_peak == 3 * 256, "a buffer for each stream");
  // Nor may a command buffer have the one that the device's own stream has yet to write.
  id<MTLCommandBuffer> third = [app.queue commandBuffer];
  double_up(Bench(app.stream(third)).stream, app.wrap(own, app.buffer(0)), 1);
  expect(app.memory().memory_active == 3 * 256 && app.memory().memory_cached == 256,
         "a fourth buffer");
  finish(third), finish(commands[1]), finish(commands[0]);
  expect(is_all(data[0], 2) && is_all(data[1], 20), "each its own result");
  ok(ts_stream_synchronize(own.stream));
  expect(app.memory().memory_active == 0, "the scratch to be back in the cache");
}

void a_dropped_command_buffer_gives_all_back(const App& app) {
  int releases = 0;
  @autoreleasepool {
    Bench b(app.stream([app.queue commandBuffer]));
    double_up(b.stream, app.wrap(b, app.buffer(1), &releases), 1);
  }
  ok(ts_device_clear_cache(app.device));
  expect(releases == 1 && app.memory().memory_active == 0, "all to be freed");
}

// Its handlers may release tensors, which takes the lock under which tinsmith polls.
void a_dropped_command_buffer_never_dies_inside_a_call(const App& app) {
  id<MTLCommandBuffer> commands = nil;
  bool is_destroyed = false;
  @autoreleasepool {
    commands = [app.queue commandBuffer];
    const std::shared_ptr<bool> capture(&is_destroyed, [](bool* flag) { *flag = true; });
    [commands addCompletedHandler:^(id<MTLCommandBuffer>) {
      static_cast<void>(capture);
    }];
    Bench b(app.stream(commands));
    double_up(b.stream, app.wrap(b, app.buffer(1)), 1);
  }
  on_status(commands, [&commands] { commands = nil; });
  ok(ts_device_clear_cache(app.device));
  expect(!is_destroyed, "the handlers to outlive the poll");
  commands = nil;
  expect(is_destroyed, "nothing of tinsmith's to keep the command buffer");
}

// The device "metal" makes untracked buffers, which Metal would not order.
void command_buffers_follow_each_other_on_any_device(const App& app) {
  for (ts_device* device : {app.device, device_named("metal")}) {
    Bench own(device);
    ts_tensor* x = own.tensor({length}, Floats(length, 1));
    ok(ts_stream_synchronize(own.stream));
    id<MTLCommandBuffer> commands[] = {[app.queue commandBuffer], [app.queue commandBuffer]};
    for (id<MTLCommandBuffer> each : commands) {
      ts_stream* stream = nullptr;
      ok(ts_metal_stream(device, each, &stream));
      const Bench b(stream);
      ok(each == commands[0] ? ts_add(stream, x, x, &x) : ts_multiply(stream, x, x, &x));
      __unsafe_unretained id<MTLBuffer> found = nil;
      size_t offset = 0;
      ok(ts_metal_buffer(stream, x, &found, &offset));
      expect(static_cast<DoubleBuffer*>(found)->is_tracked &&
                 static_cast<float*>(found.contents)[offset / sizeof(float)] == 1,
             "a tracked buffer for the program's own encoders");
    }
    [commands[0] commit];
    finish(commands[1]);
    own.holds(x, Floats(length, 4));
  }
}

void the_own_stream_goes_first_and_refuses_to_overtake(const App& app) {
  for (id<MTLCommandQueue> queue : {app.queue, [app.gpu newCommandQueue]}) {
    Bench own(app.device);
    ok(ts_full(own.stream, TS_FLOAT32, &length, 1, 2, own.out()));
    ts_tensor* weights = own.last();
    id<MTLCommandBuffer> commands = [queue commandBuffer];
    Bench b(app.stream(commands));
    ok(ts_add(b.stream, weights, b.tensor({1}, {5}), b.out()));
    ts_tensor* sum = b.last();
    own.gives(ts_negative(own.stream, weights, own.out()), Floats(length, -2));
    Floats values(length);
    refused(ts_tensor_read(own.stream, sum, values.data(), 16), TS_ERROR_RUNTIME, "not completed");
    refused(ts_negative(own.stream, weights, &weights), TS_ERROR_RUNTIME, "not completed");
    finish(commands);
    own.holds(sum, Floats(length, 7));
  }
}

void an_enqueued_command_buffer_cannot_follow(const App& app) {
  Bench own(app.device);
  ts_tensor* ready = app.wrap(own, app.buffer(1));
  ok(ts_full(own.stream, TS_FLOAT32, &length, 1, 2, own.out()));
  id<MTLCommandBuffer> commands = [app.queue commandBuffer];
  [commands enqueue];
  Bench b(app.stream(commands));
  refused(ts_negative(b.stream, own.last(), b.out()), TS_ERROR_RUNTIME, "is enqueued");
  ok(ts_negative(b.stream, ready, &ready));
  finish(commands);
  own.holds(ready, Floats(length, -1));
}

// Metal would run the own stream's work only after it, so a wait for that would hang.
void an_enqueued_command_buffer_needs_no_unrelated_work(const App& app) {
  Bench own(app.device);
  ts_tensor* x = app.wrap(own, app.buffer(3));
  id<MTLCommandBuffer> commands = [app.queue commandBuffer];
  [commands enqueue];
  Bench b(app.stream(commands));
  double_up(own.stream, app.wrap(own, app.buffer(1)), 1);
  const long commits = metal_double::value("commits");

  ok(ts_empty(app.device, TS_FLOAT32, &length, 1, b.out()));
  ts_tensor* negated = b.last();
  ok(ts_negative(b.stream, x, &negated));
  const Floats many(1 << 17, 5);
  ts_tensor* small = b.tensor({2}, {1, 2});
  ts_tensor* large = b.tensor({std::ssize(many)}, many);
  ok(ts_scalar_int(1, b.out()));
  ts_tensor* second = b.last();
  ok(ts_take(b.stream, small, second, 0, b.out()));
  expect(metal_double::value("commits") == commits, "the own stream to be left alone");
  finish(commands);
  own.holds(negated, Floats(length, -3));
  own.holds(large, many);
  own.holds(b.last(), {2});
}

void a_handler_that_came_first_may_read(const App& app) {
  Bench own(app.device);
  ts_tensor* x = app.wrap(own, app.buffer(1));
  Floats values(length);
  float* read = values.data();
  ts_stream* stream = own.stream;
  id<MTLCommandBuffer> commands = [app.queue commandBuffer];
  [commands addCompletedHandler:^(id<MTLCommandBuffer>) {
    std::ignore = ts_tensor_read(stream, x, read, length * sizeof(float));
  }];
  double_up(Bench(app.stream(commands)).stream, x, 1);
  finish(commands);
  expect(values == Floats(length, 2), "the handler to read the result");
}

// The waits are those of a command buffer on another queue, and of a loop that is far ahead.
void a_handler_may_release_while_another_call_waits(const App& app) {
  for (const bool is_far_ahead : {false, true}) {
    Bench own(app.device);
    ts_tensor* x = app.wrap(own, app.buffer(0));
    ts_tensor* result = nullptr;
    id<MTLCommandBuffer> first = [app.queue commandBuffer];
    ok(ts_negative(Bench(app.stream(first)).stream, app.wrap(own, app.buffer(1)), &result));
    const auto has_released = std::make_shared<std::atomic<bool>>(false);
    [first addCompletedHandler:^(id<MTLCommandBuffer>) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      ts_tensor_release(result);
      *has_released = true;
    }];
    [first commit];
    double_up(own.stream, x, is_far_ahead ? 900 : 1);
    if (!is_far_ahead) {
      id<MTLCommandBuffer> second = [[app.gpu newCommandQueue] commandBuffer];
      double_up(Bench(app.stream(second)).stream, x, 1);
    }
    expect(*has_released, "a wait that the handler came before");
    ok(ts_stream_synchronize(own.stream));
  }
}

void private_storage(const App& app) {
  Bench b(app.device);
  id<MTLBuffer> hidden = app.buffer(0, MTLResourceStorageModePrivate);
  ts_tensor* x = app.wrap(b, hidden);
  const Floats values = {1, 2, 3, 4};
  ok(ts_tensor_write(b.stream, x, values.data(), 16));
  // Two wrappings of one buffer overlap.
  ok(ts_slice(app.wrap(b, hidden), 0, 3, 4, -1, b.out()));
  ts_tensor* reversed = b.last();
  ok(ts_copy(b.stream, x, &reversed));
  b.holds(x, {4, 3, 2, 1});
  __unsafe_unretained id<MTLBuffer> found = nil;
  size_t offset = 0;
  ok(with_each_null(ts_metal_buffer, b.stream, reversed, &found, &offset));
  expect(found == hidden && offset == 12, "the buffer, and its last element");
  void* data = nullptr;
  DLManagedTensorVersioned* managed = nullptr;
  refused(ts_tensor_data(b.stream, x, &data), TS_ERROR_BUFFER, "can't see");
  refused(ts_to_dlpack(b.stream, x, &managed), TS_ERROR_BUFFER, "can't see");
}

void threads_replay_one_graph_in_their_own_command_buffers(const App& app) {
  Bench own(app.device);
  ts_tensor* example = app.wrap(own, app.buffer(0));
  const ts_graph_function twice = [](void*, ts_stream* stream, ts_tensor* const* x, ts_tensor**) {
    double_up(stream, x[0], 2);
    return TS_OK;
  };
  ts_graph* graph = nullptr;
  ok(ts_graph_capture(own.stream, twice, nullptr, &example, 1, 0, &graph));
  on_threads(3, [&](int number) {
    for (int frame = 0; frame < 10; ++frame) {
      @autoreleasepool {
        id<MTLBuffer> data = app.buffer(static_cast<float>(number));
        id<MTLCommandBuffer> commands = [app.queue commandBuffer];
        {
          Bench b(app.stream(commands));
          ts_tensor* x = app.wrap(b, data);
          ok(ts_graph_replay(b.stream, graph, &x, 1, nullptr, 0));
        }
        finish(commands);
        expect(is_all(data, static_cast<float>(4 * number)), "its own result");
      }
    }
  });
  ts_graph_release(graph);
  expect(app.memory().memory_peak < 15 * 256, "the 30 frames to reuse their arenas");
}

void kernels_in_a_command_buffer(const App& app) {
  constexpr const char* source = R"(
#include <metal_stdlib>
kernel void lift(metal::texture2d<float, metal::access::read_write> image [[texture(0)]],
                 device const float* by [[buffer(0)]], uint x [[thread_position_in_grid]]) {
  image.write(image.read(uint2(x, 0)) + *by, uint2(x, 0));
})";
  ts_library* library = nullptr;
  ts_kernel* kernel = nullptr;
  ok(ts_library_from_source(app.device, source, nullptr, &library));
  ok(ts_library_kernel(library, "lift", nullptr, 0, &kernel));
  id<MTLBuffer> data = app.buffer(1);
  id<MTLCommandBuffer> commands = [app.queue commandBuffer];
  Bench b(app.stream(commands));
  ts_tensor* line = app.wrap(b, data);
  ok(ts_unsqueeze(line, 0, b.out()));
  const float by = 2;
  const ts_argument arguments[] = {
      {.struct_size = sizeof(ts_argument), .bytes = &by, .size = sizeof(by)},
      {sizeof(ts_argument), b.last()}};
  const ts_launch launch = {sizeof(launch), 1, {length}, {length}};
  ok(ts_kernel_run(b.stream, kernel, arguments, 2, &launch));
  id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
  ok(ts_metal_set_encoder(b.stream, encoder));
  refused(ts_kernel_run(b.stream, kernel, arguments, 2, &launch), TS_ERROR_RUNTIME, "open encoder");
  [encoder endEncoding];
  ts_library_release(library), ts_kernel_release(kernel);
  finish(commands);
  expect(is_all(data, 3), "the texels to be lifted once");
}

void failures_in_a_command_buffer(const App& app) {
  id<MTLCommandBuffer> commands = [app.queue commandBuffer];
  Bench b(app.stream(commands));
  ts_tensor* x = app.wrap(b, app.buffer(1));
  ts_tensor* past_the_end = b.tensor({1}, {4}, TS_INT32);
  ok(ts_take(b.stream, x, past_the_end, 0, b.out()));
  metal_double::set("fail encoder", 1);
  refused(ts_negative(b.stream, x, &x), TS_ERROR_DEVICE, "an encoder");
  finish(commands);
  refused(ts_stream_synchronize(b.stream), TS_ERROR_INDEX, "take");

  commands = [app.queue commandBuffer];
  const Bench failing(app.stream(commands));
  metal_double::set("fail execution", 1);
  [commands commit];
  [commands waitUntilCompleted];
  refused(ts_stream_synchronize(failing.stream), TS_ERROR_DEVICE, "Timeout");
}

void objects_that_do_not_fit(const App& app) {
  Bench b(app.device);
  ts_device* again = nullptr;
  ok(ts_metal_device(app.gpu, app.queue, &again));
  expect(again == app.device, "the same device");
  ok(with_each_null(ts_metal_device, app.gpu, nil, &again));
  expect(again != app.device, "a device with a queue of its own");
  refused(ts_metal_device(nil, nil, &again), TS_ERROR_VALUE, "metal_device is NULL");

  id<MTLDevice> other = make_another_device();
  id<MTLCommandQueue> its_queue = [other newCommandQueue];
  id<MTLCommandBuffer> its_commands = [its_queue commandBuffer];
  const int64_t five = 5;
  const ts_layout layout = {
      .struct_size = sizeof(layout), .dtype = TS_FLOAT32, .rank = 1, .shape = &five};
  int releases = 0;
  const auto wrap = [&](ts_device* device, id<MTLBuffer> buffer) {
    return ts_metal_wrap(device, buffer, &layout, count_release, &releases, b.out());
  };
  refused(wrap(app.device, app.buffer(0)), TS_ERROR_VALUE, "leave the buffer");
  refused(wrap(app.device, nil), TS_ERROR_VALUE, "buffer is NULL");
  refused(wrap(device_named("cpu"), app.buffer(0)), TS_ERROR_VALUE, "must be a metal one");
  refused(wrap(app.device, [other newBufferWithLength:64 options:0]), TS_ERROR_VALUE,
          "not of the MTLDevice");
  expect(releases == 4, "a release for each");
  ts_stream* stream = nullptr;
  refused(ts_metal_device(app.gpu, its_queue, &again), TS_ERROR_VALUE, "not of that MTLDevice");
  refused(ts_metal_stream(app.device, its_commands, &stream), TS_ERROR_VALUE,
          "not of the MTLDevice");
  refused(ts_metal_stream(app.device, nil, &stream), TS_ERROR_VALUE, "commands is NULL");
  ok(with_each_null(ts_metal_stream, app.device, [app.queue commandBuffer], &stream));
  const Bench guest(stream);
  id<MTLComputeCommandEncoder> its_encoder = [its_commands computeCommandEncoder];
  refused(ts_metal_set_encoder(stream, its_encoder), TS_ERROR_VALUE, "not of the MTLDevice");
  [its_encoder endEncoding];
  refused(with_each_null(ts_metal_set_encoder, b.stream, nil), TS_ERROR_VALUE, "the device's own");
}

#define APP_SCENARIO(name) {#name, in_an_app<name>}

const ApiScenarios metal_scenarios({
    APP_SCENARIO(nothing_is_committed_and_scratch_is_reused),
    APP_SCENARIO(an_open_encoder_stays_open_and_in_order),
    APP_SCENARIO(memory_outlives_unretained_references),
    APP_SCENARIO(command_buffers_never_share_scratch),
    APP_SCENARIO(a_dropped_command_buffer_gives_all_back),
    APP_SCENARIO(a_dropped_command_buffer_never_dies_inside_a_call),
    APP_SCENARIO(command_buffers_follow_each_other_on_any_device),
    APP_SCENARIO(the_own_stream_goes_first_and_refuses_to_overtake),
    APP_SCENARIO(an_enqueued_command_buffer_cannot_follow),
    APP_SCENARIO(an_enqueued_command_buffer_needs_no_unrelated_work),
    APP_SCENARIO(a_handler_that_came_first_may_read),
    APP_SCENARIO(a_handler_may_release_while_another_call_waits),
    APP_SCENARIO(private_storage),
    APP_SCENARIO(threads_replay_one_graph_in_their_own_command_buffers),
    APP_SCENARIO(kernels_in_a_command_buffer),
    APP_SCENARIO(failures_in_a_command_buffer),
    APP_SCENARIO(objects_that_do_not_fit),
});

}  // namespace
}  // namespace tinsmith::sanitized
