// Nested lists, tuples and dicts, taken apart and put together again.
#pragma once

#include <vector>

#include "bindings/convert.h"

namespace tinsmith::bindings {

struct Tree {
  // Takes any other object for a leaf. A named tuple and an OrderedDict keep their types.
  explicit Tree(nb::handle root);

  // Two are equal if their containers have the same types, lengths and keys, in the same order, and
  // have tensors in the same places.
  nb::list structure;
  std::vector<nb::object> leaves;

 private:
  void add(nb::handle object, int depth);
};

// The reverse.
nb::object grow_tree(nb::handle structure, std::span<const nb::object> leaves);

}  // namespace tinsmith::bindings
