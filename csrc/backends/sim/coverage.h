// Which statements of the built-in shaders have run, for choosing among the tests.
#pragma once

#include <set>
#include <utility>

#include "core/pipelines/shader.h"

namespace tinsmith::sim {

// Files and lines.
using Reached = std::set<std::pair<const char*, int>>;

bool wants_coverage();
void add_coverage(const ShaderSource& shader, const Reached& reached);

}  // namespace tinsmith::sim
