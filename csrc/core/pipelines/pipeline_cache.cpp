#include "core/pipelines/pipeline_cache.h"

#include "core/hooks.h"
#include "core/pipelines/embedded.h"
#include "core/streams/device.h"

namespace tinsmith {
namespace {

std::shared_ptr<const Pipeline> with_lifeline(Device& device, std::unique_ptr<Pipeline> compiled) {
  Pipeline* pipeline = compiled.release();
  BufferRef lifeline = borrow_buffer(device, {}, 0, [pipeline] { delete pipeline; });
  pipeline->lifeline = lifeline.get();
  return {pipeline, [held = std::move(lifeline)](const Pipeline*) mutable { held = {}; }};
}

}  // namespace

// No lock is held while compiling, so other threads go on. If two compile one shader, the first
// wins.
std::unique_ptr<Pipeline> PipelineCache::compile(const ShaderSource& shader) {
  std::unique_ptr<Pipeline> pipeline = device_.compile(shader);
  pipeline->name = shader.entry;
  return pipeline;
}

const Pipeline& PipelineCache::get(const ShaderKey& key) {
  device_.check_process();
  {
    const std::scoped_lock lock(mutex_);
    const auto found = by_key_.find(key);
    if (found != by_key_.end()) return *found->second;
  }
  const Name name(key.file, key.entry());
  const Blocking blocking;
  std::unique_ptr<Pipeline> compiled;
  std::unique_lock lock(mutex_);
  if (!by_name_.contains(name)) {
    lock.unlock();
    compiled = compile({flatten(shader_files(), key.file), name.second, true});
    lock.lock();
  }
  return *(by_key_[key] = by_name_.try_emplace(name, std::move(compiled)).first->second.get());
}

std::shared_ptr<const Pipeline> PipelineCache::get(const ShaderSource& shader) {
  const Blocking blocking;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(by_source_, [](const auto& entry) { return entry.second.expired(); });
    if (auto loaded = by_source_[shader].lock()) return loaded;
  }
  auto compiled = with_lifeline(device_, compile(shader));
  const std::scoped_lock lock(mutex_);
  if (auto loaded = by_source_[shader].lock()) return loaded;
  by_source_[shader] = compiled;
  return compiled;
}

std::vector<PipelineCache::Name> PipelineCache::names() {
  const std::scoped_lock lock(mutex_);
  std::vector<Name> names;
  names.reserve(by_name_.size());
  for (const auto& [name, pipeline] : by_name_) names.push_back(name);
  return names;
}

}  // namespace tinsmith
