// Sums of products over named axes, as matrix products.
#include <algorithm>
#include <map>
#include <vector>

#include "dispatch/compose.h"

namespace tinsmith {
namespace {

// A tensor, and a character for each of its axes.
struct Labelled {
  Tensor tensor;
  std::string labels;

  [[nodiscard]] int axis_of(char label) const { return static_cast<int>(labels.find(label)); }

  [[nodiscard]] Tensor in_order(const std::string& order) const {
    Dims axes;
    for (const char label : order) axes.push_back(axis_of(label));
    return permute(tensor, axes);
  }

  [[nodiscard]] Dims sizes_of(const std::string& some) const {
    Dims sizes;
    for (const char label : some) sizes.push_back(tensor.shape[axis_of(label)]);
    return sizes;
  }
};

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

std::string those_of(std::string labels, const std::string& others, bool are_among) {
  std::erase_if(labels, [&](char label) { return has(others, label) != are_among; });
  return labels;
}

// For axes that the user did not name. No letter is among these.
std::string unnamed_labels(int count, int first = 0) {
  std::string labels;
  for (int i = 0; i < count; ++i) labels += static_cast<char>(1 + first + i);
  return labels;
}

// A sum in the operand's own dtype, as in a product.
Labelled without_others(const Labelled& operand, const std::string& needed) {
  Dims axes;
  for (const char label : those_of(operand.labels, needed, false))
    axes.push_back(operand.axis_of(label));
  if (axes.rank() == 0) return operand;
  return {cast(reduce(Op::sum, operand.tensor, &axes, false, nullptr), operand.tensor.dtype),
          those_of(operand.labels, needed, true)};
}

Labelled contracted(const Labelled& left, const Labelled& right, const std::string& needed) {
  const Labelled a = without_others(left, needed + right.labels);
  const Labelled b = without_others(right, needed + left.labels);
  const std::string shared = those_of(a.labels, b.labels, true);
  const std::string batch = those_of(shared, needed, true);
  const std::string summed = those_of(shared, needed, false);
  const std::string rows = those_of(a.labels, shared, false);
  const std::string columns = those_of(b.labels, shared, false);
  const auto as_matrices = [&](const Labelled& factor, const std::string& down,
                               const std::string& across) {
    Dims shape = factor.sizes_of(batch);
    shape.push_back(factor.sizes_of(down).product());
    shape.push_back(factor.sizes_of(across).product());
    return in_shape(factor.in_order(batch + down + across), shape);
  };
  const Tensor first = as_matrices(a, rows, summed);
  const Tensor second = as_matrices(b, summed, columns);
  Dims shape = a.sizes_of(batch + rows);
  for (const int64_t size : b.sizes_of(columns)) shape.push_back(size);
  const Tensor product = summed.empty() ? mapped(Op::multiply, first, second)
                                        : matmul(Op::matmul, first, second, nullptr);
  return {in_shape(product, shape), batch + rows + columns};
}

// An operand's diagonal, for each label that it has twice.
Labelled with_distinct_labels(Labelled operand) {
  for (int axis = operand.tensor.rank() - 1; axis > 0; --axis) {
    const int first = operand.axis_of(operand.labels[static_cast<size_t>(axis)]);
    if (first == axis) continue;
    operand.tensor.strides[first] += operand.tensor.strides[axis];
    operand.tensor.shape.erase(axis);
    operand.tensor.strides.erase(axis);
    operand.labels.erase(static_cast<size_t>(axis), 1);
  }
  return operand;
}

// Checks the sizes, which broadcast from one operand to another, and goes from left to right.
Tensor sum_products(Op op, std::vector<Labelled> operands, const std::string& result,
                    const Tensor* out) {
  std::vector<const Tensor*> given;
  CommonDType common(op);
  std::map<char, int64_t> sizes;
  for (const Labelled& operand : operands) {
    given.push_back(&operand.tensor);
    common.add("an operand", operand.tensor);
    for (int axis = 0; axis < operand.tensor.rank(); ++axis) {
      const char label = operand.labels[static_cast<size_t>(axis)];
      const int64_t own = operand.tensor.shape[axis];
      int64_t& size = sizes.try_emplace(label, 1).first->second;
      if (own != operand.tensor.shape[operand.axis_of(label)] ||
          (own != 1 && size != 1 && own != size)) {
        fail(ErrorKind::value, op, ": axis ", axis, " of operand ", given.size() - 1, ", of shape ",
             operand.tensor.shape, ", does not match the axes that it goes with");
      }
      if (own != 1) size = own;
    }
  }
  Composition call(op, out, given);
  Dims shape;
  for (const char label : result) shape.push_back(sizes.at(label));
  const DType dtype = common.result();
  for (Labelled& operand : operands) {
    operand.tensor = call.input(operand.tensor, dtype);
    operand = with_distinct_labels(operand);
    Dims own;
    for (const char label : operand.labels) own.push_back(sizes.at(label));
    operand.tensor = broadcast_to(operand.tensor, own);
  }
  Labelled so_far = operands.front();
  for (size_t next = 1; next < operands.size(); ++next) {
    std::string needed = result;
    for (const Labelled& later : std::span(operands).subspan(next + 1)) needed += later.labels;
    so_far = contracted(so_far, operands[next], needed);
  }
  const Tensor made = without_others(so_far, result).in_order(result);
  return call.give(
      made.buffer.get() == operands.front().tensor.buffer.get() ? clone(made, dtype) : made, out);
}

// Replaces its "..." by labels for this many axes, which are the last of `most`.
std::string with_ellipsis_spelled(std::string term, int count, int most) {
  const size_t at = term.find("...");
  return at == std::string::npos ? term : term.replace(at, 3, unnamed_labels(count, most - count));
}

int letters_in(const std::string& term) {
  const auto is_letter = [](char each) { return (each | ' ') >= 'a' && (each | ' ') <= 'z'; };
  if (!std::ranges::all_of(with_ellipsis_spelled(term, 0, 0), is_letter))
    fail(ErrorKind::value, "einsum: '", term, "' must be letters, with at most one '...'");
  return static_cast<int>(std::ranges::count_if(term, is_letter));
}

}  // namespace

Tensor einstein_sum(Op op, std::string_view subscripts, std::span<const Tensor* const> tensors,
                    const Tensor* out) {
  std::string all(subscripts);
  std::erase(all, ' ');
  const size_t arrow = std::min(all.find("->"), all.size());
  const std::string inputs = all.substr(0, arrow);
  if (std::ranges::count(inputs, ',') + 1 != std::ssize(tensors))
    fail(ErrorKind::value, "einsum: '", subscripts, "' does not have a term for each of the ",
         tensors.size(), " operands");
  std::vector<Labelled> operands;
  int most_unnamed = 0;
  for (size_t start = 0; const Tensor* tensor : tensors) {
    const std::string term = inputs.substr(start, inputs.find(',', start) - start);
    const int unnamed = tensor->rank() - letters_in(term);
    if (unnamed < 0 || (unnamed > 0 && !has(term, '.')))
      fail(ErrorKind::value, "einsum: '", term, "' does not fit an operand of shape ",
           tensor->shape);
    most_unnamed = std::max(most_unnamed, unnamed);
    operands.push_back({*tensor, term});
    start += term.size() + 1;
  }
  for (auto& [tensor, labels] : operands)
    labels = with_ellipsis_spelled(labels, tensor.rank() - letters_in(labels), most_unnamed);

  std::string result = arrow < all.size() ? all.substr(arrow + 2) : "...";
  for (char letter = 'A'; arrow == all.size() && letter <= 'z'; ++letter) {
    if (std::ranges::count(inputs, letter) == 1) result += letter;
  }
  letters_in(result);
  const auto is_wrong = [&](char label) {
    return label != '.' && (std::ranges::count(result, label) > 1 || !has(inputs, label));
  };
  if (std::ranges::any_of(result, is_wrong) || (most_unnamed > 0 && !has(result, '.')))
    fail(ErrorKind::value, "einsum: the result '", result,
         "' must have the operands' '...', and only their letters, once each");
  return sum_products(op, std::move(operands),
                      with_ellipsis_spelled(result, most_unnamed, most_unnamed), out);
}

Tensor tensor_dot(Op op, const Tensor& a, const Tensor& b, const Dims& a_axes, const Dims& b_axes,
                  const Tensor* out) {
  axis_mask("tensordot", a_axes, a.rank());
  axis_mask("tensordot", b_axes, b.rank());
  Labelled first = {a, unnamed_labels(a.rank())};
  Labelled second = {b, unnamed_labels(b.rank(), a.rank())};
  bool matches = a_axes.rank() == b_axes.rank();
  for (int i = 0; matches && i < a_axes.rank(); ++i) {
    const int left = checked_axis("tensordot", a_axes[i], a.rank());
    const int right = checked_axis("tensordot", b_axes[i], b.rank());
    matches = a.shape[left] == b.shape[right];
    second.labels[static_cast<size_t>(right)] = first.labels[static_cast<size_t>(left)];
  }
  if (!matches)
    fail(ErrorKind::value, "tensordot: the axes ", a_axes, " of ", a.shape,
         " don't match the axes ", b_axes, " of ", b.shape);
  return sum_products(
      op, {first, second},
      those_of(first.labels, second.labels, false) + those_of(second.labels, first.labels, false),
      out);
}

Tensor vector_dot(Op op, const Tensor& a, const Tensor& b, int64_t axis, const Tensor* out) {
  const int others = std::max(a.rank(), b.rank()) - 1;
  const auto labelled = [&](const Tensor& x) -> Labelled {
    return {with_axis_last(x, checked_axis("vecdot", axis, x.rank())),
            unnamed_labels(x.rank() - 1, others + 1 - x.rank()) + 'k'};
  };
  const std::vector operands = {labelled(a), labelled(b)};
  if (operands[0].tensor.shape.back() != operands[1].tensor.shape.back())
    fail(ErrorKind::value, "vecdot: the shapes ", a.shape, " and ", b.shape, " differ along axis ",
         axis);
  return sum_products(op, operands, unnamed_labels(others), out);
}

}  // namespace tinsmith
