/* tinsmith's C API: tensor kernels for GPUs and CPUs. It is C99.
 *
 * Errors. A function that can fail returns a ts_status, and ts_last_error() then says why. It
 * leaves its outputs as they were. Nothing throws, aborts or prints, but for what a kernel logs
 * with os_log, which goes to standard error. A pointer may be NULL only where that is said, or if
 * it is to an array of no elements; elsewhere NULL is TS_ERROR_VALUE.
 *
 * Handles. The caller owns each stream, tensor, graph, library and kernel that it is given, and
 * releases it once. Releasing NULL does nothing. Handles may be released in any order, and while
 * work that uses them is still queued. Devices last as long as the process.
 *
 * Threads. Any function may be called on any thread, and any handle used by several at once, as
 * long as none releases it meanwhile. Ops on one stream run in the order of the calls; it is for
 * the caller to order two threads that use the same elements, if either writes. The exceptions
 * are a stream of a Metal command buffer, and one of CUDA's per-thread default stream. Callbacks
 * run on a thread that is calling tinsmith, with no lock held, and must not throw or jump out.
 *
 * Versions. TS_ABI_VERSION changes only if a program that was built against an older header could
 * stop working. While it stays, functions, enumerators and the last fields of structs may be added,
 * and nothing else changes. Each struct starts with `struct_size`: zero the struct, and set that to
 * its sizeof. Zero in a field that is added later means what the older version did, so a program
 * may run with an older or a newer library; setting a field that the library lacks is an error.
 */
#ifndef TINSMITH_H
#define TINSMITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TS_ABI_VERSION 1
#define TS_MAX_RANK 16

#ifdef __cplusplus
/* So that any int is a value of the enum, as it is in C. */
#define TS_ENUM_BASE : int
extern "C" {
#else
#define TS_ENUM_BASE
#endif

/* NOLINTBEGIN(modernize-use-using) */

/* ---- Errors and versions ---- */

typedef enum ts_status TS_ENUM_BASE {
  TS_OK = 0,
  TS_ERROR_TYPE = 1,          /* a dtype, or the number or kind of the arguments */
  TS_ERROR_VALUE = 2,         /* a shape, stride, device or option, or a NULL */
  TS_ERROR_AXIS = 3,          /* an axis that the tensor lacks */
  TS_ERROR_INDEX = 4,         /* an index out of range */
  TS_ERROR_OVERFLOW = 5,      /* an integer that the dtype can't hold */
  TS_ERROR_MEMORY = 6,        /* memory has run out */
  TS_ERROR_BUFFER = 7,        /* memory that can't be shared */
  TS_ERROR_DEVICE = 8,        /* a device is missing or unusable, or failed in queued work */
  TS_ERROR_COMPILE = 9,       /* a shader did not compile */
  TS_ERROR_KERNEL_FAULT = 10, /* the simulator caught a shader's mistake */
  TS_ERROR_RUNTIME = 11       /* a call that can't be made now, and all else */
} ts_status;

/* The message of the last call that failed on this thread, or "". It is valid until another does.
 */
const char* ts_last_error(void);

/* Of the library that is loaded, such as "0.1.0". */
const char* ts_version(void);
/* Its TS_ABI_VERSION, which must equal the program's. */
int ts_abi_version(void);

/* ---- Devices ---- */

typedef struct ts_device ts_device;

/* `name` is "metal", "cuda", "cuda:1", "cpu", "sim" or "meta"; the error says why one is unusable.
 * NULL gives TINSMITH_DEVICE if that is set, else a usable GPU, else "cpu". */
ts_status ts_device_open(const char* name, ts_device** device);

/* Sets `count` to the number of devices that can compute, and lists the best `capacity` of them. */
ts_status ts_device_list(ts_device** devices, size_t capacity, size_t* count);

typedef struct ts_device_info {
  size_t struct_size;
  const char* name;        /* such as "cuda:1"; it and the next last as long as the process */
  const char* description; /* what the hardware calls itself */
  /* Bytes, without those that are wrapped. */
  int64_t memory_active; /* held by tensors, or by work in the program's own streams */
  int64_t memory_cached; /* freed, and kept for reuse */
  int64_t memory_peak;   /* the most that has been active */
  int64_t cache_limit;   /* the most that may be cached */
} ts_device_info;

/* Fills in all but `struct_size`. */
ts_status ts_device_describe(ts_device* device, ts_device_info* info);

/* Gives the cached memory back to the system. On CUDA that waits for the whole GPU. */
ts_status ts_device_clear_cache(ts_device* device);

/* How many threads an op on "cpu" may use, from 1 to 1024. */
ts_status ts_set_num_threads(int count);
ts_status ts_get_num_threads(int* count);

/* ---- Streams ---- */

/* Where ops run, in order. On a GPU they are queued and return at once; on "cpu" they have finished
 * on return. tinsmith_cuda.h and tinsmith_metal.h make streams of the program's own queues. */
typedef struct ts_stream ts_stream;

/* A handle to the device's own stream, which the whole process shares, Python included. */
ts_status ts_device_stream(ts_device* device, ts_stream** stream);
ts_status ts_stream_device(const ts_stream* stream, ts_device** device);

/* Starts the work that is being held back to be batched, and does not wait for it. */
ts_status ts_stream_flush(ts_stream* stream);

/* Waits for the stream's work, and returns any error that the device's work has met since the last
 * wait. An index out of range that a GPU found is such an error. */
ts_status ts_stream_synchronize(ts_stream* stream);

/* Neither waits nor flushes. */
void ts_stream_release(ts_stream* stream);

/* ---- Tensors ---- */

typedef enum ts_dtype TS_ENUM_BASE {
  TS_BOOL = 0, /* a byte, 0 or 1 */
  TS_INT8 = 1,
  TS_INT16 = 2,
  TS_INT32 = 3,
  TS_INT64 = 4,
  TS_UINT8 = 5,
  TS_UINT16 = 6,
  TS_UINT32 = 7,
  TS_UINT64 = 8,
  TS_FLOAT16 = 9,
  TS_BFLOAT16 = 10,
  TS_FLOAT32 = 11,
  TS_FLOAT64 = 12 /* for storage only: it can be viewed, copied, selected and cast */
} ts_dtype;

/* A strided view of memory on one device. Its layout never changes, and `const` says nothing of its
 * elements. The memory lives as long as any view of it or any queued work needs it. */
typedef struct ts_tensor ts_tensor;

/* Where the elements lie in a run of bytes. */
typedef struct ts_layout {
  size_t struct_size;
  ts_dtype dtype;
  bool read_only; /* ops refuse to write to it */
  size_t rank;
  const int64_t* shape;
  const int64_t* strides; /* in elements, of any sign; NULL for row-major */
  int64_t byte_offset;    /* of the element whose indices are all 0 */
} ts_layout;

/* Hands wrapped memory back to its owner. It is called exactly once: when no tensor and no queued
 * work uses the memory, at the release of its last tensor or during a later op, wait or clearing of
 * the cache on that device; or else at once, if the wrapping fails. */
typedef void (*ts_release_callback)(void* context);

/* A row-major tensor whose values are not set. */
ts_status ts_empty(ts_device* device, ts_dtype dtype, const int64_t* shape, size_t rank,
                   ts_tensor** tensor);

/* A view of `bytes` of the host's memory, with no copy; a layout that leaves them is an error. It
 * is for "cpu", "sim" and "metal". Synchronize before touching memory that a GPU uses. `release`
 * may be NULL. */
ts_status ts_wrap(ts_device* device, void* data, size_t bytes, const ts_layout* layout,
                  ts_release_callback release, void* context, ts_tensor** tensor);

/* A number, for any operand that an op only reads. It is on no device, and takes the dtype of the
 * operands that it meets. */
ts_status ts_scalar_bool(bool value, ts_tensor** scalar);
ts_status ts_scalar_int(int64_t value, ts_tensor** scalar);
ts_status ts_scalar_uint(uint64_t value, ts_tensor** scalar);
ts_status ts_scalar_float(double value, ts_tensor** scalar);

/* Another handle to the same tensor or scalar. */
ts_status ts_tensor_share(const ts_tensor* tensor, ts_tensor** shared);
void ts_tensor_release(ts_tensor* tensor);

/* Fills in all but `struct_size`. `shape` and `strides` are valid as long as the handle. */
ts_status ts_tensor_layout(const ts_tensor* tensor, ts_layout* layout);
ts_status ts_tensor_device(const ts_tensor* tensor, ts_device** device);

/* These copy all the elements from or to the host, where they are row-major and aligned for the
 * dtype, and take exactly `bytes`. `data` may change as soon as either returns. A read waits. */
ts_status ts_tensor_write(ts_stream* stream, const ts_tensor* tensor, const void* data,
                          size_t bytes);
ts_status ts_tensor_read(ts_stream* stream, const ts_tensor* tensor, void* data, size_t bytes);

/* Waits, and gives the host's address of the element whose indices are all 0, or NULL if there are
 * no elements. Memory that the host can't see, such as CUDA's, is TS_ERROR_BUFFER. */
ts_status ts_tensor_data(ts_stream* stream, const ts_tensor* tensor, void** data);

/* Says that the program's own work on this stream reads or writes the tensor. Call it after
 * queueing that work: the tensor may then be released, or used on another stream. It counts as a
 * write, unless the tensor is read-only. */
ts_status ts_stream_use(ts_stream* stream, const ts_tensor* tensor);

/* ---- Views ----
 * Each gives a new handle to the same memory. An axis may be negative, and then counts from the
 * end, here and in the ops. */

/* `count` elements of an axis, `step` apart from `start`. `step` may be negative. */
ts_status ts_slice(const ts_tensor* x, int64_t axis, int64_t start, int64_t count, int64_t step,
                   ts_tensor** view);
ts_status ts_permute(const ts_tensor* x, const int64_t* axes, size_t rank, ts_tensor** view);
/* These drop and add an axis of size 1. */
ts_status ts_squeeze(const ts_tensor* x, int64_t axis, ts_tensor** view);
ts_status ts_unsqueeze(const ts_tensor* x, int64_t axis, ts_tensor** view);
/* The view is read-only if it repeats elements. */
ts_status ts_broadcast_to(const ts_tensor* x, const int64_t* shape, size_t rank, ts_tensor** view);
/* Any view that stays in the memory under x. `offset` counts elements from x's first. */
ts_status ts_as_strided(const ts_tensor* x, const int64_t* shape, const int64_t* strides,
                        size_t rank, int64_t offset, ts_tensor** view);
/* The same bits as another dtype. If its width differs, so does the last axis. */
ts_status ts_view(const ts_tensor* x, ts_dtype dtype, ts_tensor** view);

/* ---- Making and converting ----
 * Each gives a new handle. All but ts_full share x's memory if it is already as asked. */

/* A row-major tensor, filled with `value` cast to the dtype. */
ts_status ts_full(ts_stream* stream, ts_dtype dtype, const int64_t* shape, size_t rank,
                  double value, ts_tensor** result);
/* One size may be -1. It copies only if the strides allow no view. */
ts_status ts_reshape(ts_stream* stream, const ts_tensor* x, const int64_t* shape, size_t rank,
                     ts_tensor** result);
ts_status ts_contiguous(ts_stream* stream, const ts_tensor* x, ts_tensor** result);
/* A float cast to an integer truncates and saturates, and NaN gives 0. */
ts_status ts_astype(ts_stream* stream, const ts_tensor* x, ts_dtype dtype, ts_tensor** result);
/* From any device to the stream's. It waits for the device that x is on. */
ts_status ts_to_device(ts_stream* stream, const ts_tensor* x, ts_tensor** result);

/* ---- DLPack ---- */

struct DLManagedTensorVersioned; /* from dlpack.h, version 1 */

/* Shares memory on the CPU or on CUDA, and takes over the duty to call the deleter, even if it
 * fails. On CUDA, the producer's work must have finished or be on the legacy default stream; if it
 * is on another, call ts_stream_use with that stream next. */
ts_status ts_from_dlpack(struct DLManagedTensorVersioned* managed, ts_tensor** tensor);

/* The consumer calls the deleter. On CUDA, it may use the memory at once on `stream`, which for the
 * device's own means the legacy default stream. Other devices wait, and export CPU memory. */
ts_status ts_to_dlpack(ts_stream* stream, const ts_tensor* tensor,
                       struct DLManagedTensorVersioned** managed);

/* ---- Ops ----
 * Operands may have any strides, and must be on the stream's device. Dtypes promote as in the array
 * API standard; scalars adapt, and booleans and integers adapt to a float operand. 16-bit floats
 * are computed in float32 and rounded once.
 *
 * If `*out` is NULL, it is set to a new row-major tensor. Otherwise the op writes into `*out`,
 * which must have the result's shape and dtype, and may overlap the operands. Reductions and matrix
 * products of 16-bit floats also take a float32 one.
 *
 * A reduction goes over `count` axes, or over all if `axes` is NULL and `count` is 0.
 *
 * An index may be negative. One out of range touches nothing outside the tensor, and is
 * TS_ERROR_INDEX: at once on "cpu", else at the device's next wait. */

/* `make generate` writes from here. */

/* Copies. These move values without changing them, unless they cast. */

/* A contiguous copy of `src`; or `src`, broadcast and cast into `out`. */
ts_status ts_copy(ts_stream* stream, const ts_tensor* src, ts_tensor** out);
/* The tensors joined along an axis. They must match on all the others. */
ts_status ts_concat(ts_stream* stream, ts_tensor* const* tensors, size_t count, int64_t axis,
                    ts_tensor** out);

/* Indices. Indices may be of any integer dtype, and negative ones count from the end. */

/* `x[..., indices, ...]`, with the axes of `indices` in place of `axis`. */
ts_status ts_take(ts_stream* stream, const ts_tensor* x, const ts_tensor* indices, int64_t axis,
                  ts_tensor** out);
/* `dst[..., indices, ...] = src`, which broadcasts. Of duplicate indices, one slice wins whole. */
ts_status ts_put(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices,
                 const ts_tensor* src, int64_t axis);
/* Picks from each line along `axis` by its own indices, which have the rank of `x`. */
ts_status ts_take_along_axis(ts_stream* stream, const ts_tensor* x, const ts_tensor* indices,
                             int64_t axis, ts_tensor** out);
/* Writes `src`, which broadcasts, to the places that `take_along_axis` would read. */
ts_status ts_put_along_axis(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices,
                            const ts_tensor* src, int64_t axis);

/* Sums by index. They give the same bits each time. */

/* As `put`, but it adds to `dst`, and duplicate indices add up. */
ts_status ts_scatter_add(ts_stream* stream, const ts_tensor* dst, const ts_tensor* indices,
                         const ts_tensor* src, int64_t axis);
/* How often each number from 0 up is in the vector x, or the sum of its `weights`. It waits for the
 * largest; in a capture, `minlength` is the length. `weights` may be NULL. */
ts_status ts_bincount(ts_stream* stream, const ts_tensor* x, const ts_tensor* weights,
                      int64_t minlength, ts_tensor** out);

/* Rearranging.  */

/* The tensors, all of one shape, along a new axis. */
ts_status ts_stack(ts_stream* stream, ts_tensor* const* tensors, size_t count, int64_t axis,
                   ts_tensor** out);
/* x, laid end to end this many times along each of the last axes. */
ts_status ts_tile(ts_stream* stream, const ts_tensor* x, const int64_t* repetitions, size_t count,
                  ts_tensor** out);
/* Each element along an axis, as often as a number says. For a vector of numbers it waits. */
ts_status ts_repeat(ts_stream* stream, const ts_tensor* x, const ts_tensor* repeats, int64_t axis,
                    ts_tensor** out);
/* Moves elements on by `shift`, and brings those that pass the end round to the start. With no
 * axis, it rolls the flat elements. */
ts_status ts_roll(ts_stream* stream, const ts_tensor* x, const int64_t* shift, size_t shift_count,
                  const int64_t* axes, size_t axis_count, ts_tensor** out);
/* Each matrix, with zeros above its kth diagonal. */
ts_status ts_tril(ts_stream* stream, const ts_tensor* x, int64_t k, ts_tensor** out);
/* Each matrix, with zeros below its kth diagonal. */
ts_status ts_triu(ts_stream* stream, const ts_tensor* x, int64_t k, ts_tensor** out);

/* Padding.  */

/* x with a border, of a width before and after each axis. Python takes NumPy's `pad_width`. `mode`
 * is 'constant', 'edge' or 'reflect'. */
ts_status ts_pad(ts_stream* stream, const ts_tensor* x, const int64_t* before, size_t before_count,
                 const int64_t* after, size_t after_count, const char* mode, double constant_values,
                 ts_tensor** out);

/* Element-wise ops. The operands broadcast. */

/* `-x`. */
ts_status ts_negative(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The absolute value. */
ts_status ts_abs(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `+x`. */
ts_status ts_positive(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* -1, 0 or 1. NaN stays NaN. */
ts_status ts_sign(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `x * x`. */
ts_status ts_square(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `1 / x`. */
ts_status ts_reciprocal(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Rounds down. */
ts_status ts_floor(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Rounds up. */
ts_status ts_ceil(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Rounds towards zero. */
ts_status ts_trunc(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Rounds to the nearest, and a tie to the even one. */
ts_status ts_round(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Whether it is NaN. */
ts_status ts_isnan(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Whether it is infinite. */
ts_status ts_isinf(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Whether it is neither. */
ts_status ts_isfinite(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* Whether it is negative, or -0. */
ts_status ts_signbit(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `max(x, 0)`. NaN stays NaN. */
ts_status ts_relu(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* e to the power of x. */
ts_status ts_exp(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The natural logarithm. */
ts_status ts_log(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `exp(x) - 1`, precise near 0. */
ts_status ts_expm1(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `log(1 + x)`, precise near 0. */
ts_status ts_log1p(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The logarithm to base 2. */
ts_status ts_log2(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The logarithm to base 10. */
ts_status ts_log10(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The square root. */
ts_status ts_sqrt(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `1 / sqrt(x)`. */
ts_status ts_rsqrt(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The sine, of radians. */
ts_status ts_sin(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The cosine, of radians. */
ts_status ts_cos(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The tangent, of radians. */
ts_status ts_tan(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The inverse sine. */
ts_status ts_asin(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The inverse cosine. */
ts_status ts_acos(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The inverse tangent. */
ts_status ts_atan(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The hyperbolic sine. */
ts_status ts_sinh(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The hyperbolic cosine. */
ts_status ts_cosh(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The inverse hyperbolic sine. */
ts_status ts_asinh(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The inverse hyperbolic cosine. */
ts_status ts_acosh(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The inverse hyperbolic tangent. */
ts_status ts_atanh(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The hyperbolic tangent. */
ts_status ts_tanh(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The error function. */
ts_status ts_erf(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `1 / (1 + exp(-x))`. */
ts_status ts_sigmoid(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `x * sigmoid(x)`. */
ts_status ts_silu(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The tanh approximation of `gelu`. */
ts_status ts_gelu_tanh(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `silu(gate) * up`. */
ts_status ts_swiglu(ts_stream* stream, const ts_tensor* gate, const ts_tensor* up, ts_tensor** out);
/* `x + y`. */
ts_status ts_add(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x - y`. */
ts_status ts_subtract(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x * y`. */
ts_status ts_multiply(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x / y`. */
ts_status ts_divide(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x // y`, rounded down. An integer over 0 gives 0. */
ts_status ts_floor_divide(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                          ts_tensor** out);
/* `x % y`, with the sign of y. An integer over 0 gives 0. */
ts_status ts_remainder(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x ** y`. For integers, a negative scalar y is an error, and one in a tensor gives the fraction's
 * whole part. */
ts_status ts_pow(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* The angle of the point (x, y). */
ts_status ts_atan2(ts_stream* stream, const ts_tensor* y, const ts_tensor* x, ts_tensor** out);
/* `sqrt(x * x + y * y)`, with no overflow on the way. */
ts_status ts_hypot(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `log(exp(x) + exp(y))`. */
ts_status ts_logaddexp(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* The size of x, with the sign of y. */
ts_status ts_copysign(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* The next value of the dtype after x, towards y. */
ts_status ts_nextafter(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x & y`. */
ts_status ts_bitwise_and(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                         ts_tensor** out);
/* `x | y`. */
ts_status ts_bitwise_or(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x ^ y`. */
ts_status ts_bitwise_xor(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                         ts_tensor** out);
/* `~x`. */
ts_status ts_bitwise_invert(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `x << y`. A y that is negative or past the width shifts all bits out. */
ts_status ts_bitwise_left_shift(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                                ts_tensor** out);
/* `x >> y`, which keeps the sign. A y that is negative or past the width shifts all bits out. */
ts_status ts_bitwise_right_shift(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                                 ts_tensor** out);
/* The larger, or NaN if either is. */
ts_status ts_maximum(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* The smaller, or NaN if either is. */
ts_status ts_minimum(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `minimum(maximum(x, min), max)`. A missing bound is no bound. `min` and `max` may be NULL. */
ts_status ts_clip(ts_stream* stream, const ts_tensor* x, const ts_tensor* min, const ts_tensor* max,
                  ts_tensor** out);
/* `x == y`. */
ts_status ts_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x != y`. */
ts_status ts_not_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x < y`. */
ts_status ts_less(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x <= y`. */
ts_status ts_less_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x > y`. */
ts_status ts_greater(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x >= y`. */
ts_status ts_greater_equal(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                           ts_tensor** out);
/* `not x`. */
ts_status ts_logical_not(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* `x and y`. */
ts_status ts_logical_and(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                         ts_tensor** out);
/* `x or y`. */
ts_status ts_logical_or(ts_stream* stream, const ts_tensor* x, const ts_tensor* y, ts_tensor** out);
/* `x != y`. */
ts_status ts_logical_xor(ts_stream* stream, const ts_tensor* x, const ts_tensor* y,
                         ts_tensor** out);
/* `x` where `cond` is not zero, and `y` elsewhere. */
ts_status ts_where(ts_stream* stream, const ts_tensor* cond, const ts_tensor* x, const ts_tensor* y,
                   ts_tensor** out);

/* Reductions. These go over one axis, several, or all. NaN propagates, and ties go to the first
 * index. */

/* The sum. Integers and booleans give a 64-bit integer. */
ts_status ts_sum(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                 bool keepdims, ts_tensor** out);
/* The product. Integers and booleans give a 64-bit integer. A partial product never overflows. */
ts_status ts_prod(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                  bool keepdims, ts_tensor** out);
/* The mean. Integers and booleans give float32. */
ts_status ts_mean(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                  bool keepdims, ts_tensor** out);
/* The smallest value. An empty axis is an error. */
ts_status ts_min(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                 bool keepdims, ts_tensor** out);
/* The largest value. An empty axis is an error. */
ts_status ts_max(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                 bool keepdims, ts_tensor** out);
/* The int64 index of the first smallest value or NaN. Several axes count as one. */
ts_status ts_argmin(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                    bool keepdims, ts_tensor** out);
/* The int64 index of the first largest value or NaN. Several axes count as one. */
ts_status ts_argmax(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                    bool keepdims, ts_tensor** out);
/* The sum of squared distances from the mean, over their number less `correction`. */
ts_status ts_var(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                 double correction, bool keepdims, ts_tensor** out);
/* The square root of `var`. */
ts_status ts_std(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                 double correction, bool keepdims, ts_tensor** out);
/* `log(sum(exp(x)))`, with no overflow on the way. */
ts_status ts_logsumexp(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                       bool keepdims, ts_tensor** out);
/* Whether none is zero. */
ts_status ts_all(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                 bool keepdims, ts_tensor** out);
/* Whether any is not zero. */
ts_status ts_any(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                 bool keepdims, ts_tensor** out);
/* How many are not zero, as int64. */
ts_status ts_count_nonzero(ts_stream* stream, const ts_tensor* x, const int64_t* axes, size_t count,
                           bool keepdims, ts_tensor** out);

/* Running totals. They accumulate as `sum` and `prod` do. With no axis, they go over the flat
 * elements. */

/* The sum up to each element. `include_initial` puts a 0 first. */
ts_status ts_cumulative_sum(ts_stream* stream, const ts_tensor* x, int64_t axis,
                            bool include_initial, ts_tensor** out);
/* The product up to each element. `include_initial` puts a 1 first. */
ts_status ts_cumulative_prod(ts_stream* stream, const ts_tensor* x, int64_t axis,
                             bool include_initial, ts_tensor** out);
/* `cumulative_sum`. */
ts_status ts_cumsum(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out);
/* `cumulative_prod`. */
ts_status ts_cumprod(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out);
/* Each element less the one before, n times over, after `prepend` and `append` have been joined on.
 * For booleans, whether they differ. `prepend` and `append` may be NULL. */
ts_status ts_diff(ts_stream* stream, const ts_tensor* x, int64_t n, int64_t axis,
                  const ts_tensor* prepend, const ts_tensor* append, ts_tensor** out);

/* Sorting and searching. Every sort is stable, takes -0 and +0 as equal, and puts NaN last. Indices
 * are int64. */

/* The values in order along an axis. */
ts_status ts_sort(ts_stream* stream, const ts_tensor* x, int64_t axis, bool descending, bool stable,
                  ts_tensor** out);
/* The indices that sort x along an axis. */
ts_status ts_argsort(ts_stream* stream, const ts_tensor* x, int64_t axis, bool descending,
                     bool stable, ts_tensor** out);
/* The k largest or smallest, best first. Ties go to the lower index, and NaN counts as the largest.
 * `out` is an array: values, indices. */
ts_status ts_topk(ts_stream* stream, const ts_tensor* x, int64_t k, int64_t axis, bool largest,
                  ts_tensor** out);
/* Where each of `values` would go in the vector x, which is sorted, or which `sorter` sorts: before
 * its equals, or after them. `sorter` may be NULL. */
ts_status ts_searchsorted(ts_stream* stream, const ts_tensor* x, const ts_tensor* values,
                          bool is_right, const ts_tensor* sorter, ts_tensor** out);
/* Whether each of x equals any of `values`, or with `invert` none. */
ts_status ts_isin(ts_stream* stream, const ts_tensor* x, const ts_tensor* values, bool invert,
                  ts_tensor** out);

/* Shapes that depend on values. These wait for the device, and a capture refuses them. Each NaN is
 * unique. */

/* For each axis, the indices of the elements that are not zero. In C they are one tensor's rows. */
ts_status ts_nonzero(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* The distinct values, sorted. */
ts_status ts_unique_values(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* With how often each occurs. `out` is an array: values, counts. */
ts_status ts_unique_counts(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* With each element's index among them. `out` is an array: values, inverse_indices. */
ts_status ts_unique_inverse(ts_stream* stream, const ts_tensor* x, ts_tensor** out);
/* With both, and the flat index of each one's first. `out` is an array: values, indices,
 * inverse_indices, counts. */
ts_status ts_unique_all(ts_stream* stream, const ts_tensor* x, ts_tensor** out);

/* Ranges and random numbers. `state` is two uint64: a key, and the number of draws so far, which
 * each call raises. */

/* Fills `dst` with the integers from `start` on, `step` apart, in the order of its elements. */
ts_status ts_fill_range(ts_stream* stream, const ts_tensor* dst, int64_t start, int64_t step);
/* Fills `dst` with random numbers from `low` up to, but not including, `high`. */
ts_status ts_fill_uniform(ts_stream* stream, const ts_tensor* dst, const ts_tensor* state,
                          double low, double high);
/* Fills `dst` with normal random numbers. */
ts_status ts_fill_normal(ts_stream* stream, const ts_tensor* dst, const ts_tensor* state,
                         double mean, double deviation);
/* Fills `dst` with random integers from `lowest` to `highest`, both included. */
ts_status ts_fill_integers(ts_stream* stream, const ts_tensor* dst, const ts_tensor* state,
                           double lowest, double highest);

/* Softmax and norms. A norm's `weight` and `bias` may be float32. */

/* `exp(x) / sum(exp(x))` along an axis. A row of all -inf gives NaN. */
ts_status ts_softmax(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out);
/* `x - log(sum(exp(x)))` along an axis. A row of all -inf gives NaN. */
ts_status ts_log_softmax(ts_stream* stream, const ts_tensor* x, int64_t axis, ts_tensor** out);
/* `x / sqrt(mean(x^2) + eps) * weight`, along the last axis. `weight` may be NULL. */
ts_status ts_rms_norm(ts_stream* stream, const ts_tensor* x, const ts_tensor* weight, double eps,
                      ts_tensor** out);
/* `(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis. The variance is the
 * biased one. `weight` and `bias` may be NULL. */
ts_status ts_layer_norm(ts_stream* stream, const ts_tensor* x, const ts_tensor* weight,
                        const ts_tensor* bias, double eps, ts_tensor** out);
/* `layer_norm` over each group of channels and all their pixels, with a weight and a bias for each
 * channel. The channels are on axis 1, or with `channels_last` on the last. `weight` and `bias` may
 * be NULL. */
ts_status ts_group_norm(ts_stream* stream, const ts_tensor* input, int64_t num_groups,
                        const ts_tensor* weight, const ts_tensor* bias, double eps,
                        bool channels_last, ts_tensor** out);

/* Matrix products. They follow NumPy's rules for batches and vectors, and never use TF32. */

/* `a @ b`. */
ts_status ts_matmul(ts_stream* stream, const ts_tensor* a, const ts_tensor* b, ts_tensor** out);
/* `beta * c + alpha * (a @ b)`. `c` broadcasts, and is not read if `beta` is 0; `a` and `b` always
 * are. For integers, `alpha` and `beta` must be whole. */
ts_status ts_addmm(ts_stream* stream, const ts_tensor* c, const ts_tensor* a, const ts_tensor* b,
                   double alpha, double beta, ts_tensor** out);
/* `x @ w.T + bias`, for x [..., K] and w [N, K], rounded once. `bias` may be NULL. */
ts_status ts_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w,
                    const ts_tensor* bias, ts_tensor** out);
/* `linear` with the weights that each token picks: w is [E, N, K], `experts` is [T, A], and x is
 * [T, K] or [T, A, K]. The result is [T, A, N]. */
ts_status ts_expert_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w,
                           const ts_tensor* experts, ts_tensor** out);
/* The dot products along an axis, which each operand counts on its own. The others broadcast. */
ts_status ts_vecdot(ts_stream* stream, const ts_tensor* a, const ts_tensor* b, int64_t axis,
                    ts_tensor** out);
/* Sums the products over pairs of axes, one of a and one of b. */
ts_status ts_tensordot(ts_stream* stream, const ts_tensor* a, const ts_tensor* b,
                       const int64_t* a_axes, size_t a_axes_count, const int64_t* b_axes,
                       size_t b_axes_count, ts_tensor** out);
/* Sums of products, in NumPy's notation. Python picks a cheap order for three operands or more; C
 * goes from left to right. */
ts_status ts_einsum(ts_stream* stream, const char* subscripts, ts_tensor* const* operands,
                    size_t count, ts_tensor** out);

/* Quantised weights. Packed weights are uint8, in a layout of tinsmith's own, and go with their
 * `format` and number of `rows`. A format is GGUF's name, such as 'q4_k', or one such as
 * 'affine4_64_float16': its bits, its group size, and the dtype of its scales. Python has
 * `QuantizedTensor`. */

/* Packs GGUF's blocks: uint8 [..., rows, bytes of a row]. It waits for the device. */
ts_status ts_pack_blocks(ts_stream* stream, const ts_tensor* blocks, const char* format,
                         ts_tensor** out);
/* Packs what `mx.quantize` gives. It waits for the device. */
ts_status ts_pack_affine(ts_stream* stream, const ts_tensor* codes, const ts_tensor* scales,
                         const ts_tensor* biases, int64_t bits, int64_t group_size,
                         ts_tensor** out);
/* Rounds x [..., N, K] to q8_0, q4_0, or affine codes of 4 or 8 bits. */
ts_status ts_quantize(ts_stream* stream, const ts_tensor* x, const char* format, ts_tensor** out);
/* The weights, or some rows of a matrix, in float32 or the float dtype of `out`. `indices` may be
 * NULL. */
ts_status ts_dequantize(ts_stream* stream, const ts_tensor* w, const char* format, int64_t rows,
                        const ts_tensor* indices, ts_tensor** out);
/* `linear` with packed weights. `bias` may be NULL. */
ts_status ts_quantized_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w,
                              const char* format, int64_t rows, const ts_tensor* bias,
                              ts_tensor** out);
/* `expert_linear` with packed weights. */
ts_status ts_quantized_expert_linear(ts_stream* stream, const ts_tensor* x, const ts_tensor* w,
                                     const char* format, int64_t rows, const ts_tensor* experts,
                                     ts_tensor** out);

/* Convolutions. They have the arguments and shapes of `torch.nn.functional`. `channels_last` moves
 * the channel axis of the input, the weight and the result to the end. */

/* Input [N, C, L] with weight [O, C / groups, K]. `padding` may be a pair, before and after. `bias`
 * may be NULL. */
ts_status ts_conv1d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight,
                    const ts_tensor* bias, const int64_t* stride, size_t stride_count,
                    const int64_t* padding, size_t padding_count, const int64_t* dilation,
                    size_t dilation_count, int64_t groups, bool channels_last, ts_tensor** out);
/* Input [N, C, H, W] with weight [O, C / groups, KH, KW]. `padding` may be four numbers: above,
 * below, left and right. `bias` may be NULL. */
ts_status ts_conv2d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight,
                    const ts_tensor* bias, const int64_t* stride, size_t stride_count,
                    const int64_t* padding, size_t padding_count, const int64_t* dilation,
                    size_t dilation_count, int64_t groups, bool channels_last, ts_tensor** out);
/* The transpose of `conv1d`, with weight [C, O / groups, K]. `bias` may be NULL. */
ts_status ts_conv_transpose1d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight,
                              const ts_tensor* bias, const int64_t* stride, size_t stride_count,
                              const int64_t* padding, size_t padding_count,
                              const int64_t* output_padding, size_t output_padding_count,
                              int64_t groups, const int64_t* dilation, size_t dilation_count,
                              bool channels_last, ts_tensor** out);
/* The transpose of `conv2d`, with weight [C, O / groups, KH, KW]. `bias` may be NULL. */
ts_status ts_conv_transpose2d(ts_stream* stream, const ts_tensor* input, const ts_tensor* weight,
                              const ts_tensor* bias, const int64_t* stride, size_t stride_count,
                              const int64_t* padding, size_t padding_count,
                              const int64_t* output_padding, size_t output_padding_count,
                              int64_t groups, const int64_t* dilation, size_t dilation_count,
                              bool channels_last, ts_tensor** out);

/* Pooling. These follow `torch.nn.functional`, and take `channels_last`, as convolutions do. */

/* The largest in each window of [N, C, L], or NaN. */
ts_status ts_max_pool1d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size,
                        size_t kernel_size_count, const int64_t* stride, size_t stride_count,
                        const int64_t* padding, size_t padding_count, const int64_t* dilation,
                        size_t dilation_count, bool ceil_mode, bool channels_last, ts_tensor** out);
/* The largest in each window of [N, C, H, W], or NaN. */
ts_status ts_max_pool2d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size,
                        size_t kernel_size_count, const int64_t* stride, size_t stride_count,
                        const int64_t* padding, size_t padding_count, const int64_t* dilation,
                        size_t dilation_count, bool ceil_mode, bool channels_last, ts_tensor** out);
/* The mean of each window of [N, C, L]. */
ts_status ts_avg_pool1d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size,
                        size_t kernel_size_count, const int64_t* stride, size_t stride_count,
                        const int64_t* padding, size_t padding_count, bool ceil_mode,
                        bool count_include_pad, const int64_t* divisor_override,
                        size_t divisor_override_count, bool channels_last, ts_tensor** out);
/* The mean of each window of [N, C, H, W]. */
ts_status ts_avg_pool2d(ts_stream* stream, const ts_tensor* input, const int64_t* kernel_size,
                        size_t kernel_size_count, const int64_t* stride, size_t stride_count,
                        const int64_t* padding, size_t padding_count, bool ceil_mode,
                        bool count_include_pad, const int64_t* divisor_override,
                        size_t divisor_override_count, bool channels_last, ts_tensor** out);

/* Resizing images. `channels_last` is as for convolutions. */

/* Resizes, to the nearest pixel or bilinearly. In C, a scale of 0 is the ratio of the sizes. */
ts_status ts_interpolate(ts_stream* stream, const ts_tensor* input, const int64_t* size,
                         size_t count, bool is_bilinear, bool align_corners, double down_scale,
                         double across_scale, bool channels_last, ts_tensor** out);

/* Sampling. In C, `state` is a generator's two uint64. */

/* Draws an int64 index from each row of logits. [Sampling](ops.md#sampling) has the settings.
 * `top_k` and `top_p` and `min_p` may be NULL. */
ts_status ts_sample(ts_stream* stream, const ts_tensor* logits, const ts_tensor* state,
                    const ts_tensor* temperature, const ts_tensor* top_k, const ts_tensor* top_p,
                    const ts_tensor* min_p, ts_tensor** out);

/* It stops here. */

/* The exact form; ts_gelu_tanh is the approximation. */
ts_status ts_gelu(ts_stream* stream, const ts_tensor* x, ts_tensor** out);

/* Copies and casts a block. Strides and offsets count elements, as in ts_as_strided. */
ts_status ts_copy_nd(ts_stream* stream, const ts_tensor* src, const ts_tensor* dst,
                     const int64_t* shape, const int64_t* src_strides, const int64_t* dst_strides,
                     size_t rank, int64_t src_offset, int64_t dst_offset);

typedef struct ts_rope_options {
  size_t struct_size;
  bool interleaved;           /* pairs are (2j, 2j + 1), not (j, j + R/2) */
  bool tokens_before_heads;   /* x is [B, T, H, D], not [B, H, T, D] */
  const ts_tensor* positions; /* [T] or [B, T]: each token's row of the tables; NULL for row t */
} ts_rope_options;

/* Turns each pair (a, b) into (a cos - b sin, a sin + b cos). The tables are [T', R/2] or
 * [B, T', R/2], and may be float32; features past R pass through. `options` may be NULL. */
ts_status ts_rope(ts_stream* stream, const ts_tensor* x, const ts_tensor* cos, const ts_tensor* sin,
                  const ts_rope_options* options, ts_tensor** out);

typedef struct ts_attention_options {
  size_t struct_size;
  bool causal; /* the last query lines up with the last key in use */
  bool has_scale;
  double scale;          /* in place of 1 / sqrt(D), if `has_scale` */
  const ts_tensor* mask; /* NULL, or broadcast to [B, H, Tq, Tk]: boolean (true attends) or added */
  const ts_tensor* kv_length; /* NULL, or [] or [B]: the keys in use; the rest are never read */
  const ts_tensor* q_length;  /* likewise the queries in use; the rest give zeros */
  int64_t window; /* 0, or with `causal`: a query sees itself and the window - 1 keys before it */
  double softcap; /* 0, or scores become softcap * tanh(scores / softcap), before the mask */
  const ts_tensor* sinks; /* NULL, or [H]: one more logit in each softmax, whose value is zero */
  const ts_tensor*
      block_table; /* NULL, or [B, pages a sequence]: k and v are then [pages, Hkv, page size, D] */
  const ts_tensor*
      q_starts; /* NULL, or [B + 1]: q is then [1, H, all tokens, D], the sequences end to end */
} ts_attention_options;

/* softmax(scale * q k^T + mask) v, for q [B, H, Tq, D], k [B, Hkv, Tk, D] and v [B, Hkv, Tk, Dv],
 * with H a multiple of Hkv. A query that sees no key gives zeros. `options` may be NULL. */
ts_status ts_attention(ts_stream* stream, const ts_tensor* q, const ts_tensor* k,
                       const ts_tensor* v, const ts_attention_options* options, ts_tensor** out);
/* `out` is an array: the same, and the float32 log-sum-exp of each query's scores, [B, H, Tq]. */
ts_status ts_attention_with_lse(ts_stream* stream, const ts_tensor* q, const ts_tensor* k,
                                const ts_tensor* v, const ts_attention_options* options,
                                ts_tensor** out);

/* ---- Graphs ---- */

/* A function's ops, recorded once, to be run again in one call. */
typedef struct ts_graph ts_graph;

/* Calls ops on `arguments`, which it must not release. It sets each of `results`, which start as
 * NULL, to an argument or to a new handle, and tinsmith releases those even if it fails. */
typedef ts_status (*ts_graph_function)(void* context, ts_stream* stream,
                                       ts_tensor* const* arguments, ts_tensor** results);

/* Calls `function` once, on tensors like the examples, and records this thread's ops without
 * running them. Other tensors that it uses are kept alive, and used in place by each replay;
 * scalars and what ts_tensor_write is given are frozen. It can't read a tensor, and the tensors
 * that it makes are of no use outside it. If it fails, so does this, with its status. */
ts_status ts_graph_capture(ts_stream* stream, ts_graph_function function, void* context,
                           ts_tensor* const* examples, size_t example_count, size_t result_count,
                           ts_graph** graph);

/* Does what the function would, on any stream of that device, to arguments of the examples' shapes
 * and dtypes. Sets each of `results` to a new handle, whose values the next replay leaves alone. */
ts_status ts_graph_replay(ts_stream* stream, ts_graph* graph, ts_tensor* const* arguments,
                          size_t argument_count, ts_tensor** results, size_t result_count);

typedef struct ts_graph_info {
  size_t struct_size;
  int64_t launches;    /* the kernels that a replay runs */
  int64_t arena_bytes; /* what its intermediate tensors take together */
} ts_graph_info;

/* Fills in all but `struct_size`. */
ts_status ts_graph_describe(const ts_graph* graph, ts_graph_info* info);
void ts_graph_release(ts_graph* graph);

/* ---- Your own kernels ---- */

/* Source in Metal Shading Language, with its includes read. */
typedef struct ts_library ts_library;
/* One of its kernels. It runs on any device, but "cpu" and "sim" need a C++ compiler at run time.
 * Its compiled code is unloaded once it is released, and no graph or queued work needs it. */
typedef struct ts_kernel ts_kernel;

typedef struct ts_library_options {
  size_t struct_size;
  const char* const* include_dirs;
  size_t include_dir_count;
  const char* const* defines; /* "NAME=value", or "NAME" for 1 */
  size_t define_count;
} ts_library_options;

/* The source is read in the language version that `device` has. A file's quoted includes are looked
 * for beside it first. `options` may be NULL. */
ts_status ts_library_from_source(ts_device* device, const char* source,
                                 const ts_library_options* options, ts_library** library);
ts_status ts_library_from_file(ts_device* device, const char* path,
                               const ts_library_options* options, ts_library** library);

/* Sets `count` to the number of its kernels and templates, and lists the first `capacity` names.
 * They are valid as long as the library. */
ts_status ts_library_list(const ts_library* library, const char** names, size_t capacity,
                          size_t* count);
void ts_library_release(ts_library* library);

/* The value of a function constant. A vector takes one of these for each component, in order, or
 * one for all. */
typedef struct ts_constant {
  size_t struct_size;
  const char* name; /* or NULL, to go by `index` */
  int64_t index;
  const ts_tensor* value; /* a scalar */
} ts_constant;

/* By a name, a host_name, or "name<float, 4>". It is compiled now for the library's device, and for
 * another on first use. */
ts_status ts_library_kernel(const ts_library* library, const char* name,
                            const ts_constant* constants, size_t constant_count,
                            ts_kernel** kernel);
void ts_kernel_release(ts_kernel* kernel);

typedef struct ts_kernel_info {
  size_t struct_size;
  size_t argument_count;           /* its buffers and textures */
  size_t threadgroup_memory_count; /* its [[threadgroup(n)]] parameters */
  int64_t max_threads;             /* in a threadgroup of this kernel */
  int64_t simd_width;              /* a threadgroup is best a multiple of this */
  int64_t max_threadgroup_memory;  /* in bytes, with what the kernel declares */
} ts_kernel_info;

/* Fills in all but `struct_size`, for that device. */
ts_status ts_kernel_describe(const ts_kernel* kernel, ts_device* device, ts_kernel_info* info);

/* A tensor or scalar; or else bytes, such as a struct's, which are copied during the call.
 * A texture is a tensor of [layers,] height, width[, channels]. */
typedef struct ts_argument {
  size_t struct_size;
  const ts_tensor* tensor;
  bool strided; /* the kernel gets the tensor as it lies, from its lowest address, and not row-major
                 */
  const void* bytes;
  size_t size;
} ts_argument;

typedef struct ts_launch {
  size_t struct_size;
  size_t rank;     /* how many of the axes x, y and z are given */
  int64_t grid[3]; /* exactly these threads run, so threadgroups at the edges may be smaller */
  int64_t threadgroup[3];
  bool counts_threadgroups;          /* `grid` counts whole threadgroups instead */
  const int64_t* threadgroup_memory; /* bytes for each [[threadgroup(n)]], in the order of n */
  size_t threadgroup_memory_count;
} ts_launch;

/* The arguments are for the buffers in the order of their indices, and then for the textures. Their
 * dtypes and sizes are checked against the parameters; staying inside a buffer is up to the kernel.
 */
ts_status ts_kernel_run(ts_stream* stream, const ts_kernel* kernel, const ts_argument* arguments,
                        size_t argument_count, const ts_launch* launch);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

#endif
