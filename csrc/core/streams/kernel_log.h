// What kernels write with os_log. It waits here until no lock is held, since printing may need one
// of the program's own.
#pragma once

#include "msl/prelude/abi.h"

namespace tinsmith {

void add_to_log(const msl_abi::LogRecord& record);
// Takes all that a GPU has written to the ring.
void add_to_log(msl_abi::Log& ring);
void print_log();

}  // namespace tinsmith
