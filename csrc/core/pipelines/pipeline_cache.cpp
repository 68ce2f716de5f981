#include "core/pipelines/pipeline_cache.h"

#include <future>
#include <thread>

#include "core/errors.h"
#include "core/hooks.h"
#include "core/pipelines/embedded.h"
#include "core/streams/device.h"

namespace tinsmith {
namespace {

// So that a function that is captured again and again is not loaded each time.
constexpr size_t kept_generated = 256;

std::shared_ptr<const Pipeline> with_lifeline(Device& device, std::unique_ptr<Pipeline> compiled) {
  Pipeline* pipeline = compiled.release();
  BufferRef lifeline = borrow_buffer(device, {}, 0, [pipeline] { delete pipeline; });
  pipeline->lifeline = lifeline.get();
  return {pipeline, [held = std::move(lifeline)](const Pipeline*) mutable { held = {}; }};
}

// It needs no owner.
std::shared_ptr<const Pipeline> built_in(const Pipeline* pipeline) {
  return {std::shared_ptr<const Pipeline>(), pipeline};
}

ShaderSource source_of(const PipelineCache::Request& request) {
  auto [source, entry] = request.name();
  return {std::move(source), std::move(entry), true};
}

}  // namespace

PipelineCache::Name PipelineCache::Request::name() const {
  return {generated.empty() ? key.file : text(generated, "#include \"", key.file, "\"\n"),
          key.entry()};
}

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
    compiled = compile(
        {with_needed_macros(flatten(shader_files(), key.file), name.second), name.second, true});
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
  ShaderSource whole = shader;
  if (shader.is_built_in)
    whole.text = with_needed_macros(flatten_generated(shader_files(), shader.text), shader.entry);
  std::unique_ptr<Pipeline> made = compile(whole);
  if (shader.is_built_in) made->generated = shader.text;
  auto compiled = with_lifeline(device_, std::move(made));
  std::shared_ptr<const Pipeline> oldest;  // unloaded after the lock is let go
  const std::scoped_lock lock(mutex_);
  if (auto loaded = by_source_[shader].lock()) return loaded;
  by_source_[shader] = compiled;
  if (shader.is_built_in) newest_generated_.push_back(compiled);
  if (newest_generated_.size() > kept_generated) {
    oldest = std::move(newest_generated_.front());
    newest_generated_.pop_front();
  }
  return compiled;
}

std::shared_ptr<const Pipeline> PipelineCache::find(const Request& request) {
  device_.check_process();
  const std::scoped_lock lock(mutex_);
  if (request.generated.empty()) {
    const auto found = by_key_.find(request.key);
    return built_in(found != by_key_.end() ? found->second : nullptr);
  }
  const auto found = by_source_.find(source_of(request));
  return found != by_source_.end() ? found->second.lock() : nullptr;
}

std::vector<std::shared_ptr<const Pipeline>> PipelineCache::get_all(
    std::span<const Request> requests) {
  constexpr size_t max_compilers = 16;
  std::vector<std::shared_ptr<const Pipeline>> pipelines(requests.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t at = next++; at < requests.size(); at = next++) {
        const Request& request = requests[at];
        pipelines[at] =
            request.generated.empty() ? built_in(&get(request.key)) : get(source_of(request));
      }
    } catch (...) {
      next = requests.size();
      throw;
    }
  };
  const Blocking blocking;
  const size_t compilers =
      std::min({requests.size(), max_compilers, size_t{std::thread::hardware_concurrency()}});
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < compilers) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return pipelines;
}

std::vector<PipelineCache::Name> PipelineCache::names() {
  const std::scoped_lock lock(mutex_);
  std::vector<Name> names;
  names.reserve(by_name_.size());
  for (const auto& [name, pipeline] : by_name_) names.push_back(name);
  return names;
}

}  // namespace tinsmith
