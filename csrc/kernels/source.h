#pragma once

#include "msl/preprocessor.h"
#include "msl/specialize.h"

namespace tinsmith {

class Device;

// A user's MSL as each compiler sees it, since Apple's has macros that the translator lacks. No
// file is read twice. Any thread may call it.
class UserSource {
 public:
  struct Reading {
    msl::Unit unit;
    std::shared_ptr<const std::string> as_written;  // for `metal`

    [[nodiscard]] msl::Specialization specialize(const std::string& name,
                                                 const msl::ConstantValues& constants) const;
  };

  // It is read at once for this device.
  UserSource(std::string_view text, msl::SourceOptions options, Device& device);

  [[nodiscard]] const Reading& first() const { return *first_; }
  const Reading& reading_for(Device& device);

 private:
  std::string text_;
  msl::SourceOptions options_;
  msl::IncludePaths paths_;
  // By the `metal` device, or by null for all others.
  std::map<Device*, Reading> readings_;
  const Reading* first_;
};

}  // namespace tinsmith
