// <metal_stdlib> in the simulator.
#pragma once

// Each builds on those before it.
// clang-format off
#include "sim_scalars.h"
#include "sim_threads.h"
#include "sim_matrix.h"
#include "library.h"
#include "sim_tiles.h"
#include "sim_entry.h"
#include "sim_undefined.h"
#include "order.h"
// clang-format on
