#include "backends/cuda/captured.h"

#include <map>

namespace tinsmith::cuda {

// The driver ends it on a thread that may not call the driver, so it only joins a list.
struct Captured::Kept {
  std::map<const Buffer*, BufferRef> buffers;
  Kept* next_ended = nullptr;

  static inline std::atomic<Kept*> ended = nullptr;

  static void end(void* data) {
    auto* self = static_cast<Kept*>(data);
    while (!ended.compare_exchange_weak(self->next_ended, self)) {
    }
  }
};

void Captured::look_at(Handle stream) {
  int status = 0;
  uint64_t id = 0;
  Handle graph = nullptr;
  check(driver().capture_info(stream, &status, &id, &graph, nullptr, nullptr),
        "reading the program's stream");
  id_ = id;
  graph_ = status != 0 ? graph : nullptr;
}

void Captured::keep(Buffer& buffer) {
  if (kept_ == nullptr || kept_id_ != id_) {
    constexpr const char* keeping = "tying memory to the program's graph";
    auto fresh = std::make_unique<Kept>();
    Handle object = nullptr;
    check(driver().create_user_object(&object, fresh.get(), Kept::end, 1, destructor_without_sync),
          keeping);
    Kept* owned = fresh.release();
    check(driver().retain_user_object(graph_, object, 1, move_references), keeping);
    kept_ = owned;
    kept_id_ = id_;
  }
  kept_->buffers.try_emplace(&buffer, &buffer);
}

void Captured::release_ended() {
  if (Kept::ended.load(std::memory_order_relaxed) == nullptr) return;
  for (Kept* kept = Kept::ended.exchange(nullptr); kept != nullptr;)
    delete std::exchange(kept, kept->next_ended);
}

}  // namespace tinsmith::cuda
