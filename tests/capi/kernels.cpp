// Users' own MSL.
#include <filesystem>

#include "bench.h"

namespace tinsmith::sanitized {
namespace {

constexpr const char* source = R"(
#include <metal_stdlib>
constant float2 shifts [[function_constant(0)]];
struct Line { float slope; };
kernel void affine(device const float* in [[buffer(0)]], device float* out [[buffer(1)]],
                   constant Line& line [[buffer(2)]], constant uint& step [[buffer(3)]],
                   threadgroup float* spare [[threadgroup(0)]], uint i [[thread_position_in_grid]]) {
  out[i] = SIGN(ONE) * line.slope * in[i * step] + shifts.x * shifts.y;
}
)";

struct Affine : Bench {
  explicit Affine(const char* device_name) : Bench(device_named(device_name)) {
    const char* defines[] = {"ONE", "SIGN(x)=-x"};
    const ts_library_options options = {
        .struct_size = sizeof(options), .defines = defines, .define_count = 2};
    ok(ts_library_from_source(device, source, &options, &library));
    const ts_constant shifts[] = {{sizeof(ts_constant), "shifts", 0, scalar(10)},
                                  {sizeof(ts_constant), "shifts", 0, scalar(100)}};
    ok(with_each_null(ts_library_kernel, library, "affine", shifts, 2, &kernel));
    ok(ts_scalar_int(1, out()));
    arguments[3].tensor = last();
    arguments[0].tensor = tensor({4}, {1, 2, 3, 4});
    arguments[1].tensor = tensor({4}, {0, 0, 0, 0});
  }
  ~Affine() { ts_library_release(library), ts_kernel_release(kernel); }

  ts_status run() { return ts_kernel_run(stream, kernel, arguments, 4, &launch); }

  ts_library* library = nullptr;
  ts_kernel* kernel = nullptr;
  float slope = 2;
  int64_t spare_bytes = 16;
  ts_argument arguments[4] = {
      {sizeof(ts_argument)},
      {sizeof(ts_argument)},
      {.struct_size = sizeof(ts_argument), .bytes = &slope, .size = sizeof(slope)},
      {sizeof(ts_argument)}};
  ts_launch launch = {sizeof(launch), 1, {3}, {2}, false, &spare_bytes, 1};
};

void a_kernel_takes_each_kind_of_argument() {
  Affine b("metal");
  ts_kernel_info info = {.struct_size = sizeof(info)};
  ok(with_each_null(ts_kernel_describe, b.kernel, b.device, &info));
  expect(info.argument_count == 4 && info.threadgroup_memory_count == 1 &&
             info.max_threads == 1024 && info.simd_width == 32 &&
             info.max_threadgroup_memory == 32768,
         "the kernel's limits");
  const char* name = nullptr;
  size_t count = 0;
  ok(with_each_null(ts_library_list, b.library, &name, 1, &count));
  expect(count == 1 && name == std::string("affine"), "the kernel's name");
  ts_library_release(std::exchange(b.library, nullptr));

  ok(with_each_null(ts_kernel_run, b.stream, b.kernel, b.arguments, 4, &b.launch));
  b.holds(b.arguments[1].tensor, {998, 996, 994, 0});
  b.launch.grid[0] = 1;
  b.launch.counts_threadgroups = true;
  ok(ts_slice(b.arguments[0].tensor, 0, 1, 2, 2, b.out()));
  b.arguments[0].tensor = b.last();
  ok(b.run());
  b.holds(b.arguments[1].tensor, {996, 992, 994, 0});
  b.arguments[0].strided = true;
  ok(b.run());
  b.holds(b.arguments[1].tensor, {996, 994, 994, 0});
}

void launches_that_cannot_be() {
  Affine b("metal");
  const auto with = [&]<typename T>(T& field, std::type_identity_t<T> value) {
    const T saved = std::exchange(field, value);
    const ts_status status = b.run();
    field = saved;
    return status;
  };
  refused(with(b.launch.rank, 0), TS_ERROR_VALUE, "rank");
  refused(with(b.launch.rank, 4), TS_ERROR_VALUE, "rank");
  refused(with(b.launch.threadgroup[0], 0), TS_ERROR_VALUE, "threadgroup");
  refused(with(b.launch.threadgroup[0], 1025), TS_ERROR_VALUE, "1 to 1024");
  refused(with(b.launch.grid[0], -1), TS_ERROR_VALUE, "grid");
  refused(with(b.launch.threadgroup_memory, nullptr), TS_ERROR_VALUE, "is NULL");
  refused(with(b.spare_bytes, INT64_MAX), TS_ERROR_VALUE, "threadgroup memory");
  refused(with(b.arguments[0].tensor, b.tensor({4}, {0, 0, 0, 0}, TS_INT32)), TS_ERROR_TYPE,
          "is int32");
  refused(with(b.arguments[1].tensor, b.scalar(1)), TS_ERROR_TYPE, "is a number");
  refused(with(b.arguments[2].size, 2), TS_ERROR_VALUE, "takes 4");
  refused(with(b.arguments[2].bytes, nullptr), TS_ERROR_VALUE, "is NULL");
  refused(with(b.arguments[2].tensor, b.scalar(1)), TS_ERROR_VALUE, "both");
  refused(with(b.arguments[3].struct_size, 0), TS_ERROR_VALUE, "struct_size");
  refused(ts_kernel_run(b.stream, b.kernel, b.arguments, 3, &b.launch), TS_ERROR_TYPE, "got 3");
  b.launch.counts_threadgroups = true;
  refused(with(b.launch.grid[0], INT64_MAX), TS_ERROR_VALUE, "too many");
  b.holds(b.arguments[1].tensor, {0, 0, 0, 0});
}

void sources_that_cannot_be() {
  Affine b("meta");
  ts_kernel* kernel = nullptr;
  refused(ts_library_kernel(b.library, "other", nullptr, 0, &kernel), TS_ERROR_COMPILE, "other");
  ts_constant by_index = {sizeof(by_index), nullptr, 0, b.arguments[0].tensor};
  refused(ts_library_kernel(b.library, "affine", &by_index, 1, &kernel), TS_ERROR_TYPE, "scalar");
  by_index.value = b.scalar(1);
  ok(ts_library_kernel(b.library, "affine", &by_index, 1, &kernel));
  ts_kernel_release(kernel);

  ts_library* library = nullptr;
  refused(with_each_null(ts_library_from_source, b.device, "#error stop", nullptr, &library),
          TS_ERROR_COMPILE, "stop");
  refused(with_each_null(ts_library_from_file, b.device, "/no/such.metal", nullptr, &library),
          TS_ERROR_VALUE, "such.metal");
  const char* define = "2x=1";
  ts_library_options options = {
      .struct_size = sizeof(options), .defines = &define, .define_count = 1};
  refused(ts_library_from_source(b.device, "", &options, &library), TS_ERROR_VALUE,
          "no macro's name");
  define = nullptr;
  refused(ts_library_from_source(b.device, "", &options, &library), TS_ERROR_VALUE, "is NULL");

  const std::string shaders = std::filesystem::path(__FILE__).parent_path() / "../../shaders";
  const char* folder = shaders.c_str();
  options = {sizeof(options), &folder, 1};
  ok(ts_library_from_file(b.device, (shaders + "/rope.metal").c_str(), &options, &library));
  size_t count = 0;
  ok(ts_library_list(library, nullptr, 0, &count));
  expect(count > 0, "the kernels of a file with includes");
  ts_library_release(library);
}

const ApiScenarios kernel_scenarios({
    SCENARIO(a_kernel_takes_each_kind_of_argument),
    SCENARIO(launches_that_cannot_be),
    SCENARIO(sources_that_cannot_be),
});

}  // namespace
}  // namespace tinsmith::sanitized
