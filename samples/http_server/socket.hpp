#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "descriptor.hpp"
#include "stop_signal.hpp"

namespace http_server {

using Clock = std::chrono::steady_clock;

// Closing a socket with unread input sends a reset, which can destroy the response before the
// client has read it. So after the last response, input is discarded for up to this long.
inline constexpr std::chrono::seconds kLinger{1};

// The time left, as poll takes it.
int MillisecondsUntil(Clock::time_point deadline);

// A client's connection. It never blocks but in the calls that take a deadline.
class Socket {
 public:
  enum class Read { kData, kEnded, kTimedOut };

  // The descriptor must be non-blocking.
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  int fd() const { return descriptor_.get(); }

  // Appends some input to `buffer`. With a `stop`, the signal ends the wait as kEnded.
  Read ReadSome(std::string& buffer, Clock::time_point deadline, const StopSignal* stop = nullptr);

  // Sends what fits at once, and removes that from `data`. False if the client is gone.
  bool WriteSome(std::string_view& data);

  // False if nothing more fits by the deadline.
  bool WaitUntilWritable(Clock::time_point deadline);

  // Tells the client that nothing more will come.
  void EndOutput();

  // Throws away some of the input that has arrived. False once the client has closed.
  bool DiscardInput();

  // EndOutput, then discards input until the client closes or kLinger has passed.
  void Linger();

 private:
  bool WaitFor(short event, Clock::time_point deadline, const StopSignal* stop = nullptr);

  Descriptor descriptor_;
};

}  // namespace http_server
