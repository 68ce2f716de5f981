// The part of <metal_stdlib> that both targets build alike, on their own `msl_detail` primitives.
#pragma once

#include "array.h"
#include "atomic.h"
#include "geometric.h"
#include "integer.h"
#include "logging.h"
#include "math.h"
#include "matmul2d.h"
#include "matrix.h"
#include "numeric_limits.h"
#include "pack.h"
#include "relational.h"
#include "simd.h"
#include "simd_matrix.h"
#include "texture.h"
