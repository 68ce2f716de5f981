// How the registry opens each back end.
#pragma once

#include <string>
#include <vector>

#include "core/streams/device.h"

namespace tinsmith {

struct Discovery {
  std::vector<Device*> devices;
  std::string problem;  // why there are none, and the cure
  bool hardware_present = false;
};

Discovery discover_cpu();
Discovery discover_cuda();
Discovery discover_meta();
Discovery discover_metal();
Discovery discover_sim();

}  // namespace tinsmith
