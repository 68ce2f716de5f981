/* Running tinsmith's ops on a program's own CUDA streams and memory. It needs no CUDA header.
 *
 * tinsmith works in each GPU's primary context, as CUDA's runtime API does.
 */
#ifndef TINSMITH_CUDA_H
#define TINSMITH_CUDA_H

#include "tinsmith.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Both CUstream and cudaStream_t point to this. */
struct CUstream_st;

/* A stream whose ops are queued on `cuda_stream`, in order with the program's own work there. NULL
 * is the legacy default stream, and the per-thread one is for the calling thread alone. The
 * CUstream is touched only during calls that are given the new stream. Besides the calls that are
 * said to wait, the whole GPU is waited for when its memory is freed, and when memory that
 * ts_to_dlpack gave to another stream is reused or released.
 *
 * Memory that its ops use is not reused elsewhere or released until they finish. Ops on two streams
 * that share a tensor run in the order of the calls, if either writes to it.
 *
 * While the CUstream is capturing, ops go into its graph, which keeps all the memory that they use
 * until it is destroyed. A wait or a read is then TS_ERROR_RUNTIME, and leaves the capture intact.
 */
ts_status ts_cuda_stream(ts_device* device, struct CUstream_st* cuda_stream, ts_stream** stream);

/* As ts_wrap, for `bytes` of device, managed or pinned memory at a CUdeviceptr. Bytes that CUDA
 * does not know, or that are on another GPU, are an error. */
ts_status ts_cuda_wrap(ts_device* device, uint64_t pointer, size_t bytes, const ts_layout* layout,
                       ts_release_callback release, void* context, ts_tensor** tensor);

/* The CUdeviceptr of the element whose indices are all 0, for work that the program queues on
 * `stream` next; tinsmith's work on other streams is ordered before that. Call ts_stream_use
 * afterwards. For the device's own stream, queue the work on the legacy default one. */
ts_status ts_cuda_pointer(ts_stream* stream, const ts_tensor* tensor, uint64_t* pointer);

#ifdef __cplusplus
}
#endif

#endif
