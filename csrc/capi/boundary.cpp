#include "capi/boundary.h"

namespace tinsmith::capi {
namespace {

constexpr ts_status status_of(ErrorKind kind) {
  return static_cast<ts_status>(static_cast<int>(kind) + 1);
}

static_assert(status_of(ErrorKind::type) == TS_ERROR_TYPE &&
              status_of(ErrorKind::runtime) == TS_ERROR_RUNTIME);
static_assert(static_cast<int>(DType::float64) == TS_FLOAT64 &&
              dtype_table.size() == TS_FLOAT64 + 1);
static_assert(max_rank == TS_MAX_RANK);

// No struct will be this large, so its size was never set.
constexpr size_t max_struct_size = 4096;

// A static object's destructor may still call us, once its thread's objects have gone.
thread_local bool thread_has_ended = false;
thread_local struct Message {
  ~Message() { thread_has_ended = true; }
  std::string text;
} last_message;

ts_status keep(ts_status status, const char* message) noexcept {
  if (thread_has_ended) return status;
  try {
    last_message.text = message;
  } catch (const std::bad_alloc&) {
    last_message.text = "out of memory";  // fits in the string itself
  }
  return status;
}

}  // namespace

ts_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return keep(TS_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return keep(TS_ERROR_RUNTIME, error.what());
  } catch (...) {
    return keep(TS_ERROR_RUNTIME, "an exception of an unknown type");
  }
}

void fail_with(ts_status status, const std::string& message) {
  const bool is_known = status >= TS_ERROR_TYPE && status <= TS_ERROR_RUNTIME;
  fail(is_known ? static_cast<ErrorKind>(status - 1) : ErrorKind::runtime, message);
}

void fail_null(const char* argument) { fail(ErrorKind::value, argument, " is NULL"); }

Dims dims_of(const int64_t* values, size_t rank, const char* argument) {
  if (rank > max_rank) fail_rank();
  Dims dims;
  for (const int64_t value : span_of(values, rank, argument)) dims.push_back(value);
  return dims;
}

DType dtype_of(ts_dtype dtype) {
  if (dtype < TS_BOOL || dtype > TS_FLOAT64) fail(ErrorKind::type, int{dtype}, " is no ts_dtype");
  return static_cast<DType>(dtype);
}

int64_t length_of(size_t bytes) {
  if (bytes > size_t{1} << 62)
    fail(ErrorKind::value, bytes, " bytes are too many: the limit is 2^62");
  return static_cast<int64_t>(bytes);
}

void check_struct(const void* given, size_t known, bool is_input, const char* argument) {
  const size_t size = required(static_cast<const size_t*>(given), argument);
  if (size < known || size > max_struct_size)
    fail(ErrorKind::value, argument, "->struct_size is ", size,
         ", but must be the struct's sizeof");
  const auto* bytes = static_cast<const unsigned char*>(given);
  for (size_t place = known; is_input && place < size; ++place) {
    if (bytes[place] != 0)
      fail(ErrorKind::value, argument, " sets a field that tinsmith ", ts_version(), " lacks");
  }
}

}  // namespace tinsmith::capi

const char* ts_last_error() {
  using namespace tinsmith::capi;
  return thread_has_ended ? "the thread is ending" : last_message.text.c_str();
}

const char* ts_version() { return TINSMITH_VERSION; }

int ts_abi_version() { return TS_ABI_VERSION; }
