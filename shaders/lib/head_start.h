// On CUDA a kernel may start while the launch before it still runs. Its entry point usually waits
// for that one. A kernel with this attribute waits itself, on every thread, before it reads or
// writes device memory. Until then it can work out addresses, and bring them into the cache.
#pragma once

#ifdef TINSMITH_TRANSLATED
#define TINSMITH_WAITS_ITSELF [[tinsmith_waits_itself]]
using msl_detail::prefetch;
using msl_detail::wait_for_earlier_launches;
#else
#define TINSMITH_WAITS_ITSELF
inline void prefetch(device const void*) {}
inline void wait_for_earlier_launches() {}
#endif
