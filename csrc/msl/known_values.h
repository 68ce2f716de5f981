#pragma once

#include <cstdint>
#include <map>

#include "msl/declarations.h"

namespace tinsmith::msl {

// Evaluates attributes, which may name the enumerators and integer constants of a source.
class KnownValues {
 public:
  explicit KnownValues(const Unit& unit) : unit_(unit) {}

  std::optional<int64_t> find(Range expression);
  // The attribute's argument, which must be from 0 to `count` - 1.
  uint32_t index_in(const Attribute& attribute, int64_t count);

 private:
  void collect();
  std::optional<int64_t> add(size_t name, std::optional<int64_t> value);

  const Unit& unit_;
  bool is_collected_ = false;
  // A name that stands for two values has none.
  std::map<std::string, std::optional<int64_t>> values_;
};

}  // namespace tinsmith::msl
