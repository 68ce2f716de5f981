// Finds the kernel functions in MSL source.
#pragma once

#include <string>
#include <vector>

#include "msl/lexer.h"

namespace tinsmith::msl {

struct Parameter {
  int buffer_index = -1;
  std::string position;  // the attribute's name, where it is no buffer
  bool is_constant_reference = false;
};

struct KernelSignature {
  std::string name;
  std::string template_header;
  std::string max_threads;  // an expression, which may use the template's parameters
  std::vector<Parameter> parameters;
  size_t first_token = 0;
  size_t body_token = 0;
};

std::vector<KernelSignature> find_kernels(const std::vector<Token>& tokens);

// The index after the "[[...]]" that starts at `index`, or `index` itself if none starts there.
size_t skip_attributes(const std::vector<Token>& tokens, size_t index);

}  // namespace tinsmith::msl
