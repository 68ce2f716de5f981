// Which stream a thread's ops go to.
#pragma once

namespace tinsmith {

class Device;
class Stream;

// While one lives, its thread works on this stream, and the stream's device is its default.
class StreamScope {
 public:
  explicit StreamScope(Stream& stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

  // The calling thread's, or null.
  static Stream* innermost();
  static Stream* innermost(const Device& device);

 private:
  Stream& stream_;
  const StreamScope* outer_;
};

}  // namespace tinsmith
