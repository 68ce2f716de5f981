#pragma once

#include "kernels/kernel.h"
#include "kernels/source.h"

namespace tinsmith {

// A user's MSL source. It lists what the default device saw in it when it was made.
class Library {
 public:
  struct Listing {
    std::string name;
    bool is_generic;  // a template, which needs its arguments
    msl::Location location;
  };

  Library(std::string_view source, msl::SourceOptions options);
  static Library from_file(const std::filesystem::path& path, msl::SourceOptions options);

  [[nodiscard]] std::vector<Listing> kernels() const;
  [[nodiscard]] std::vector<msl::FunctionConstant> constants() const;
  // By a name, a host_name, or "name<arguments>". Nothing is compiled yet.
  [[nodiscard]] std::unique_ptr<UserKernel> kernel(const std::string& name,
                                                   const msl::ConstantValues& constants) const;

 private:
  std::shared_ptr<UserSource> source_;
};

}  // namespace tinsmith
