#include "core/streams/stream_scope.h"

#include "core/streams/stream.h"

namespace tinsmith {
namespace {

thread_local const StreamScope* thread_scope = nullptr;

}  // namespace

StreamScope::StreamScope(Stream& stream)
    : stream_(stream), outer_(std::exchange(thread_scope, this)) {}

StreamScope::~StreamScope() { thread_scope = outer_; }

Stream* StreamScope::innermost() {
  return thread_scope != nullptr ? &thread_scope->stream_ : nullptr;
}

Stream* StreamScope::innermost(const Device& device) {
  for (const StreamScope* scope = thread_scope; scope != nullptr; scope = scope->outer_) {
    if (&scope->stream_.device() == &device) return &scope->stream_;
  }
  return nullptr;
}

}  // namespace tinsmith
