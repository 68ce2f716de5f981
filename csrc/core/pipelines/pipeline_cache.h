#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/pipelines/shader.h"
#include "core/streams/command.h"

namespace tinsmith {

// A device's compiled shaders. The built-in ones stay for the life of the process.
class PipelineCache {
 public:
  using Name = std::pair<std::string, std::string>;  // file, entry

  // A built-in kernel, maybe with generated text before its file.
  struct Request {
    ShaderKey key;
    std::string generated;

    // Of a generated one, the whole source stands for the file.
    [[nodiscard]] Name name() const;
  };

  explicit PipelineCache(Device& device) : device_(device) {}

  const Pipeline& get(const ShaderKey& key);
  // A user's kernel. It is unloaded once no pointer, graph or queued work needs it.
  std::shared_ptr<const Pipeline> get(const ShaderSource& shader);
  // Null if it has yet to be compiled. A generated one is unloaded as a user's is, once it is no
  // longer among the newest.
  std::shared_ptr<const Pipeline> find(const Request& request);
  // Compiles them side by side.
  std::vector<std::shared_ptr<const Pipeline>> get_all(std::span<const Request> requests);
  // Of the built-in ones.
  std::vector<Name> names();

 private:
  struct Hash {
    size_t operator()(const ShaderKey& key) const { return key.hash(); }
  };

  std::unique_ptr<Pipeline> compile(const ShaderSource& shader);

  Device& device_;
  std::mutex mutex_;
  // Keys compare strings by address, so several may lead to one name.
  std::unordered_map<ShaderKey, const Pipeline*, Hash> by_key_;
  std::map<Name, std::unique_ptr<Pipeline>> by_name_;
  std::map<ShaderSource, std::weak_ptr<const Pipeline>> by_source_;
  std::deque<std::shared_ptr<const Pipeline>> newest_generated_;
};

}  // namespace tinsmith
