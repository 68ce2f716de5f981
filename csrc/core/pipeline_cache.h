#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/command.h"
#include "core/shader.h"

namespace tinsmith {

// A device's compiled built-in shaders. They stay for the life of the process.
class PipelineCache {
 public:
  using Name = std::pair<std::string, std::string>;  // file, entry

  explicit PipelineCache(Device& device) : device_(device) {}

  const Pipeline& get(const ShaderKey& key);
  std::vector<Name> names();

 private:
  struct Hash {
    size_t operator()(const ShaderKey& key) const { return key.hash(); }
  };

  const Pipeline& compile(const ShaderKey& key);

  Device& device_;
  std::mutex mutex_;
  // Keys compare strings by address, so several may lead to one name.
  std::unordered_map<ShaderKey, const Pipeline*, Hash> by_key_;
  std::map<Name, std::unique_ptr<Pipeline>> by_name_;
};

}  // namespace tinsmith
