#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "args/walk.h"

namespace tinsmith {

[[noreturn]] void fail_rank();

// A shape or its strides, held without a heap allocation.
class Dims {
 public:
  Dims() {}
  Dims(std::initializer_list<int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }
  Dims(const Dims& other) noexcept { *this = other; }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Dims& operator=(const Dims& other) noexcept {
    rank_ = other.rank_;
    // Singly, as they were stored: a wider load would have to wait for those stores.
    const volatile int64_t* source = other.begin();
    for (int axis = 0; axis < rank_; ++axis) (*this)[axis] = source[axis];
    return *this;
  }

  [[nodiscard]] int rank() const { return rank_; }
  int64_t& operator[](int axis) { return values_[place_of(axis)]; }
  int64_t operator[](int axis) const { return values_[place_of(axis)]; }
  int64_t* data() { return values_.data(); }
  [[nodiscard]] const int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const int64_t* end() const { return begin() + rank_; }
  // Counts from the end: 1 is the last.
  [[nodiscard]] int64_t back(int place = 1) const { return (*this)[rank_ - place]; }

  void push_back(int64_t value) {
    if (rank_ == max_rank) fail_rank();
    (*this)[rank_++] = value;
  }

  void insert(int axis, int64_t value) {
    push_back(value);
    std::rotate(values_.begin() + axis, values_.begin() + rank_ - 1, values_.begin() + rank_);
  }

  void erase(int axis) {
    for (; axis + 1 < rank_; ++axis) (*this)[axis] = (*this)[axis + 1];
    --rank_;
  }

  [[nodiscard]] Dims first(int count) const {
    Dims dims = *this;
    dims.rank_ = count;
    return dims;
  }

  // Safe for any shape that `checked_bytes` has passed.
  [[nodiscard]] int64_t product() const {
    int64_t count = 1;
    for (const int64_t value : *this) count *= value;
    return count;
  }

  bool operator==(const Dims& other) const {
    if (rank_ != other.rank_) return false;
    for (int axis = 0; axis < rank_; ++axis) {
      if ((*this)[axis] != other[axis]) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] size_t place_of(int axis) const {
    assert(axis >= 0 && axis < rank_);
    return static_cast<size_t>(axis);
  }

  // Those past the rank are never set. To clear and copy them would slow a small op by a tenth.
  std::array<int64_t, max_rank> values_;
  int rank_ = 0;
};

void append(std::string& message, const Dims& dims);

// The bytes of a contiguous tensor. Refuses a negative size, and a product past 2^62 bytes even
// where another axis is empty.
int64_t checked_bytes(const Dims& shape, int64_t itemsize);

Dims contiguous_strides(const Dims& shape);

// Makes a negative axis count from the end.
int checked_axis(std::string_view op, int64_t axis, int rank);

// Broadcasts `shape` with `other`, or returns false.
bool broadcast_into(Dims& shape, const Dims& other);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace tinsmith
