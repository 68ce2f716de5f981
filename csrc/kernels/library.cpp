#include "kernels/library.h"

#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/devices.h"
#include "msl/entries.h"

namespace tinsmith {
namespace {

// A name, and perhaps a list of parameters.
bool is_macro_head(std::string_view head) {
  constexpr std::string_view in_list =
      "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ,. \t";
  constexpr std::string_view in_name = in_list.substr(0, in_list.find(','));
  const size_t end = std::min(head.find_first_not_of(in_name), head.size());
  if (end == 0 || in_name.find(head.front()) < in_name.find('_')) return false;
  const std::string_view list = head.substr(end);
  return list.empty() || (list.front() == '(' && list.back() == ')' &&
                          list.find_first_not_of(in_list, 1) == list.size() - 1);
}

std::shared_ptr<UserSource> read_user_source(std::string_view source, msl::SourceOptions options) {
  for (const auto& [name, value] : options.defines) {
    if (!is_macro_head(name))
      fail(ErrorKind::value, "Library: defines has the key '", name, "', which is no macro's name");
  }
  return std::make_shared<UserSource>(source, std::move(options), default_device());
}

}  // namespace

Library::Library(std::string_view source, msl::SourceOptions options)
    : source_(read_user_source(source, std::move(options))) {}

Library Library::from_file(const std::filesystem::path& path, msl::SourceOptions options) {
  options.name = path.string();
  options.folder = path.has_parent_path() ? path.parent_path() : ".";
  return {msl::read_source(path), std::move(options)};
}

std::vector<Library::Listing> Library::kernels() const {
  const msl::Unit& unit = source_->first().unit;
  std::vector<Listing> listings;
  for (const msl::Entry& entry : msl::find_entries(unit))
    listings.push_back(
        {entry.name, entry.is_generic(), unit.syntax[entry.declaration->name_token].location});
  return listings;
}

std::vector<msl::FunctionConstant> Library::constants() const {
  return msl::find_function_constants(source_->first().unit);
}

std::unique_ptr<UserKernel> Library::kernel(const std::string& name,
                                            const msl::ConstantValues& constants) const {
  const Blocking blocking;
  const auto respecialize = [source = source_, name, constants](Device& device) {
    const UserSource::Reading& reading = source->reading_for(device);
    return &reading != &source->first() ? std::optional(reading.specialize(name, constants))
                                        : std::nullopt;
  };
  return std::make_unique<UserKernel>(source_->first().specialize(name, constants), respecialize);
}

}  // namespace tinsmith
