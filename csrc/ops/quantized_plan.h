// The kernels that read quantised weights once, for up to `max_thin_rows` rows.
#pragma once

#include "args/matmul.h"
#include "dispatch/launch.h"

namespace tinsmith {

struct ThinQuantized {
  Device& device;
  DType dtype;
  MatmulArgs& args;

  // Whether it goes by shaders/lib/quads.h.
  [[nodiscard]] bool by_quads() const;
  [[nodiscard]] bool can_run() const;
  // Sets the lanes of a product of one row.
  void share_panels() const;
  void run(const char* out_type, const char* index, Bindings bindings, const Splice* splice) const;
};

}  // namespace tinsmith
