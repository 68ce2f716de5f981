// A structure lists each container's type, then its length or its keys, and then what it holds. A
// leaf is True if it is a tensor, and else False.
#include "bindings/tree.h"

#include "core/errors.h"

namespace tinsmith::bindings {
namespace {

constexpr int max_tree_depth = 64;

bool is_sequence(nb::handle object) {
  return PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr()) ||
         (PyTuple_Check(object.ptr()) && nb::hasattr(object, "_fields"));
}

bool is_mapping(nb::handle object) {
  return PyDict_CheckExact(object.ptr()) || Py_IS_TYPE(object.ptr(), &PyODict_Type);
}

class Grower {
 public:
  Grower(nb::handle structure, std::span<const nb::object> leaves)
      : structure_(structure), leaves_(leaves) {}

  nb::object next() {
    const nb::object type = structure_[place_++];
    if (PyBool_Check(type.ptr())) return leaves_[leaf_++];
    const nb::object size = structure_[place_++];
    if (PyTuple_Check(size.ptr())) {
      nb::object mapping = type();
      for (const nb::handle key : size) mapping[key] = next();
      return mapping;
    }
    nb::list items;
    for (auto left = nb::cast<size_t>(size); left > 0; --left) items.append(next());
    const bool is_named = !type.is(items.type()) && !type.is(nb::handle(&PyTuple_Type));
    return is_named ? type.attr("_make")(items) : type(items);
  }

 private:
  nb::handle structure_;
  std::span<const nb::object> leaves_;
  size_t place_ = 0;
  size_t leaf_ = 0;
};

}  // namespace

Tree::Tree(nb::handle root) { add(root, 0); }

void Tree::add(nb::handle object, int depth) {
  const bool is_tensor = as_tensor(object) != nullptr;
  if (is_tensor || (!is_sequence(object) && !is_mapping(object))) {
    structure.append(nb::bool_(is_tensor));
    leaves.push_back(nb::borrow(object));
    return;
  }
  if (depth == max_tree_depth)
    fail(ErrorKind::value, "lists, tuples and dicts may be nested at most ", max_tree_depth,
         " deep");
  structure.append(object.type());
  const nb::tuple items(object);
  structure.append(is_mapping(object) ? nb::object(items) : nb::int_(items.size()));
  for (const nb::handle item : items)
    add(is_mapping(object) ? nb::object(object[item]) : nb::borrow(item), depth + 1);
}

nb::object grow_tree(nb::handle structure, std::span<const nb::object> leaves) {
  return Grower(structure, leaves).next();
}

}  // namespace tinsmith::bindings
