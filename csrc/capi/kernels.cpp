// Users' own MSL.
#include "capi/handles.h"
#include "kernels/library.h"

using namespace tinsmith;
using namespace tinsmith::capi;

struct ts_library {
  Device& device;
  Library library;
  std::vector<Library::Listing> kernels = library.kernels();
};

struct ts_kernel {
  std::unique_ptr<UserKernel> kernel;
};

namespace {

msl::SourceOptions source_options(const ts_library_options* given) {
  const ts_library_options known = read_options(given);
  msl::SourceOptions options;
  for (const char* folder : span_of(known.include_dirs, known.include_dir_count, "include_dirs"))
    options.include_folders.emplace_back(&required(folder, "one of include_dirs"));
  for (const char* entry : span_of(known.defines, known.define_count, "defines")) {
    const std::string define = &required(entry, "one of defines");
    const size_t equals = define.find('=');
    options.defines.emplace_back(define.substr(0, equals),
                                 equals != std::string::npos ? define.substr(equals + 1) : "1");
  }
  return options;
}

template <typename Reader>
ts_status make_library(ts_device* device, const ts_library_options* options, ts_library** library,
                       const Reader& read) {
  return produce(library, [&] {
    const StreamScope for_its_language(device_of(device).own_stream());
    return new ts_library{device_of(device), read(source_options(options))};
  });
}

msl::ConstantValues constant_values(const ts_constant* constants, size_t count) {
  msl::ConstantValues values;
  for (const ts_constant& constant : read_structs(constants, count, "constants")) {
    const std::optional<Scalar>& value = required(constant.value, "a constant's value").scalar;
    if (!value) fail(ErrorKind::type, "a constant's value is a tensor, but must be a scalar");
    (constant.name != nullptr ? values[std::string(constant.name)] : values[constant.index])
        .push_back(*value);
  }
  return values;
}

KernelArgument kernel_argument(const OnStream& on, const ts_argument& given) {
  if (given.tensor == nullptr) {
    const auto size = static_cast<size_t>(length_of(given.size));
    return {.bytes =
                span_of(static_cast<const std::byte*>(given.bytes), size, "an argument's bytes")};
  }
  if (given.bytes != nullptr) fail(ErrorKind::value, "an argument has both a tensor and bytes");
  const Value value = on.value(given.tensor, "an argument");
  if (value.tensor == nullptr) return {.scalar = value.scalar};
  return {.tensor = value.tensor, .is_strided = given.strided};
}

LaunchShape launch_shape(const ts_launch& launch) {
  LaunchShape shape = {{1, 1, 1}, {1, 1, 1}};
  if (launch.rank < 1 || launch.rank > shape.size.size())
    fail(ErrorKind::value, "launch->rank is ", launch.rank, ", but must be from 1 to 3");
  for (size_t axis = 0; axis < launch.rank; ++axis) {
    shape.threads[axis] = launch.threadgroup[axis];
    const int64_t unit = launch.counts_threadgroups ? launch.threadgroup[axis] : 1;
    if (__builtin_mul_overflow(launch.grid[axis], unit, &shape.size[axis]))
      fail(ErrorKind::value, "launch->grid has too many threads");
  }
  return shape;
}

}  // namespace

ts_status ts_library_from_source(ts_device* device, const char* source,
                                 const ts_library_options* options, ts_library** library) {
  return make_library(device, options, library, [&](msl::SourceOptions known) {
    return Library(&required(source, "source"), std::move(known));
  });
}

ts_status ts_library_from_file(ts_device* device, const char* path,
                               const ts_library_options* options, ts_library** library) {
  return make_library(device, options, library, [&](msl::SourceOptions known) {
    return Library::from_file(&required(path, "path"), std::move(known));
  });
}

ts_status ts_library_list(const ts_library* library, const char** names, size_t capacity,
                          size_t* count) {
  return produce(count, [&] {
    const auto& kernels = required(library, "library").kernels;
    const std::span<const char*> listed = span_of(names, capacity, "names");
    for (size_t i = 0; i < std::min(capacity, kernels.size()); ++i)
      listed[i] = kernels[i].name.c_str();
    return kernels.size();
  });
}

void ts_library_release(ts_library* library) { delete library; }

ts_status ts_library_kernel(const ts_library* library, const char* name,
                            const ts_constant* constants, size_t constant_count,
                            ts_kernel** kernel) {
  return produce(kernel, [&] {
    const ts_library& source = required(library, "library");
    auto made =
        source.library.kernel(&required(name, "name"), constant_values(constants, constant_count));
    if (source.device.kind() != DeviceKind::meta) made->pipeline(source.device);
    return new ts_kernel{std::move(made)};
  });
}

ts_status ts_kernel_describe(const ts_kernel* kernel, ts_device* device, ts_kernel_info* info) {
  return guarded([&] {
    UserKernel& described = *required(kernel, "kernel").kernel;
    Device& on = device_of(device);
    write_struct(info,
                 {0, described.argument_slots().size(), described.threadgroup_slots().size(),
                  described.max_threads(on), simd_width, on.limits().threadgroup_memory},
                 "info");
  });
}

ts_status ts_kernel_run(ts_stream* stream, const ts_kernel* kernel, const ts_argument* arguments,
                        size_t argument_count, const ts_launch* launch) {
  return on_stream(stream, [&](OnStream& on) {
    const ts_launch known = read_struct(launch, "launch");
    const LaunchShape shape = launch_shape(known);
    std::vector<KernelArgument> converted;
    for (const ts_argument& argument : read_structs(arguments, argument_count, "arguments"))
      converted.push_back(kernel_argument(on, argument));
    required(kernel, "kernel")
        .kernel->run(
            converted, [&](int64_t) { return shape; },
            span_of(known.threadgroup_memory, known.threadgroup_memory_count,
                    "launch->threadgroup_memory"));
  });
}

void ts_kernel_release(ts_kernel* kernel) { delete kernel; }
