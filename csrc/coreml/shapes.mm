#include <algorithm>

#include "coreml/parts.h"

namespace tinsmith::coreml {

Sizes sizes_of(NSArray<NSNumber*>* numbers) {
  Sizes sizes(numbers.count);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = [numbers objectAtIndex:axis].longLongValue;
  return sizes;
}

NSArray<NSNumber*>* numbers_of(const Sizes& sizes) {
  std::vector<NSNumber*> numbers;
  numbers.reserve(sizes.size());
  for (const int64_t size : sizes) numbers.push_back([NSNumber numberWithLongLong:size]);
  return [NSArray arrayWithObjects:numbers.data() count:numbers.size()];
}

std::string describe(const Sizes& shape) { return text("(", joined(shape), ")"); }

// Zeros pass: a model that is still loading may not know its sizes.
Sizes product_shape(const Sizes& a, const Sizes& b) {
  const auto refuse = [&](const auto&... reason) {
    fail(ErrorKind::value, "a has shape ", describe(a), " and b has ", describe(b), ", but ",
         reason...);
  };
  const auto is_negative = [](int64_t size) { return size < 0; };
  if (a.size() < 2 || a.size() != b.size()) refuse("they need the same number of axes, from 2 up");
  if (std::ranges::any_of(a, is_negative) || std::ranges::any_of(b, is_negative))
    refuse("no size may be negative");
  if (!std::equal(a.begin(), a.end() - 2, b.begin()))
    refuse("all but their last two sizes must be equal");
  const int64_t b_rows = b[b.size() - 2];
  if (a.back() != b_rows) refuse("a's ", a.back(), " columns must match b's ", b_rows, " rows");
  Sizes shape = a;
  shape.back() = b.back();
  return shape;
}

}  // namespace tinsmith::coreml
