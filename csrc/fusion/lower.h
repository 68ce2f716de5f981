#pragma once

#include "core/streams/recorder.h"
#include "fusion/memories.h"

namespace tinsmith::fusion {

// Fuses the tasks, compiles what they need, and leaves their steps in the recorder's program.
void lower(Recorder& recorder, std::span<const Task> tasks, const Memories& memories);

}  // namespace tinsmith::fusion
