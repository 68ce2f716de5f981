// <metal_stdlib> on CUDA.
#pragma once

// Each builds on those before it.
// clang-format off
#include "cuda_scalars.h"
#include "cuda_threads.h"
#include "cuda_matrix.h"
#include "library.h"
#include "cuda_tiles.h"
#include "cuda_cluster.h"
#include "cuda_entry.h"
// clang-format on
