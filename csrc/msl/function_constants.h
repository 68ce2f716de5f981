#pragma once

#include <map>
#include <variant>

#include "core/tensor/scalar.h"
#include "msl/declarations.h"
#include "msl/edits.h"

namespace tinsmith::msl {

struct FunctionConstant {
  std::string name;
  uint32_t index;
  std::string type;
  Range attribute;
};

// By name or by index. A vector has a value for each component, or one for all.
using ConstantValues = std::map<std::variant<int64_t, std::string>, std::vector<Scalar>>;

std::vector<FunctionConstant> find_function_constants(const Unit& unit);

// Makes them plain constants. Returns those that a kernel can't use: they got no value, and nothing
// asks whether they did.
std::vector<FunctionConstant> set_function_constants(const Unit& unit, const ConstantValues& values,
                                                     Edits& edits);

}  // namespace tinsmith::msl
