// What keeps a buffer safe once a device has several streams: the order of their work on it, and
// its life until they have all done with it.
#include "core/streams/guest_stream.h"

#include <algorithm>

#include "core/errors.h"
#include "core/streams/device.h"

namespace tinsmith {

GuestStream::GuestStream(Device& device) : Stream(device, device.own_stream()) {
  device.expect_guests();
}

void GuestStream::encode_download(void*, const Binding&, int64_t) {
  fail(ErrorKind::runtime, "a download needs the own stream of ", device());
}

Buffer* GuestStream::reclaim(int64_t capacity) {
  const auto lock = lock_device();
  const auto is_over = [&](const GuestUse& use) {
    return use.stream.get() == this || use.stream->has_finished(use.last_use);
  };
  std::vector<Buffer*>& parked = own_.parked_;
  for (auto place = parked.rbegin(); place != parked.rend(); ++place) {
    Buffer* buffer = *place;
    if (buffer->capacity != capacity || !std::ranges::all_of(buffer->guest_uses, is_over) ||
        !own_.has_finished(buffer->last_use))
      continue;
    parked.erase(std::next(place).base());
    return buffer;
  }
  return nullptr;
}

// Two reads need no order.
void Stream::stamp_among_streams(Buffer& buffer, bool written) {
  if (own_.index_checks_.is_flag(&buffer)) return;
  const auto follow_if_busy = [&](Stream& other, uint64_t last_use, uint64_t last_write) {
    if (&other != this && !other.has_finished(written ? last_use : last_write)) follow(other);
  };
  follow_if_busy(own_, buffer.last_use, buffer.last_write);
  for (const GuestUse& use : buffer.guest_uses)
    follow_if_busy(*use.stream, use.last_use, use.last_write);
  if (!is_guest()) {
    forget_finished_guests(buffer, false);
    return buffer.note_use(submitted_, written);
  }
  auto use = std::ranges::find(buffer.guest_uses, this,
                               [](const GuestUse& found) -> Stream* { return found.stream.get(); });
  if (use == buffer.guest_uses.end()) {
    forget_finished_guests(buffer, true);
    buffer.guest_uses.push_back({{}, static_cast<GuestStream*>(this)->shared_from_this()});
    use = std::prev(buffer.guest_uses.end());
  }
  use->note_use(submitted_, written);
  note_use(buffer);
}

bool Stream::forget_finished_guests(Buffer& buffer, bool polls) {
  std::erase_if(buffer.guest_uses, [&](const GuestUse& use) {
    return polls ? use.stream->has_finished(use.last_use) : use.last_use <= use.stream->finished_;
  });
  return buffer.guest_uses.empty();
}

bool Stream::park(Buffer* buffer) noexcept {
  const std::scoped_lock lock(mutex_);
  // Only an owner is in a hurry to have its memory back.
  if (forget_finished_guests(*buffer, buffer->release_owner != nullptr)) return false;
  parked_.push_back(buffer);
  has_retired_ = true;
  return true;
}

std::vector<Buffer*> Stream::unpark_finished() {
  std::vector<Stream*> polled;
  for (const Buffer* buffer : parked_) {
    for (const GuestUse& use : buffer->guest_uses) {
      if (std::ranges::find(polled, use.stream.get()) != polled.end()) continue;
      polled.push_back(use.stream.get());
      use.stream->has_finished(use.stream->submitted_);
    }
  }
  std::vector<Buffer*> finished;
  std::erase_if(parked_, [&](Buffer* buffer) {
    const bool is_free = forget_finished_guests(*buffer, false);
    if (is_free) finished.push_back(buffer);
    return is_free;
  });
  return finished;
}

}  // namespace tinsmith
