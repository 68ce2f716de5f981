// How a kernel reads its input and writes its result, so that fusion can put generated code there.
// That code comes before the kernel's file. It defines these macros, and lib/chain.h overloads
// these functions for the objects that then stand in for the pointers.
#pragma once

#include "lib/pack.h"

#ifndef TINSMITH_CHAIN
// More parameters for the kernel, each with a comma after it.
#define TINSMITH_SPLICED
#define TINSMITH_INPUT(pointer) pointer
#define TINSMITH_RESULT(pointer) pointer
#endif

// A chunk is first requested and later received, so that several can be in flight.
template <int W, typename T>
inline Fetched<T, W> request(device const T* source) {
  return fetch<W>(source);
}

// One that was not requested must be zeros, and stays so.
template <int W, typename T>
inline Fetched<T, W> receive(device const T*, Fetched<T, W> requested, bool = true) {
  return requested;
}

template <typename T>
inline T load_one(device const T* source) {
  return *source;
}

struct Nothing {};

// What else the storing of a chunk of results needs to load.
template <int W, typename T>
inline Nothing prepare(device T*) {
  return {};
}

// The result of an op that made it from the chunk `given`.
template <int W, typename T>
inline void store_result(device T* target, Nothing, Fetched<T, W>, Pack<T, W> result) {
  store_pack(target, result);
}

template <typename T>
inline void store_one(device T* target, T result) {
  *target = result;
}
