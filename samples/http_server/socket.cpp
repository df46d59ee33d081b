#include "socket.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

namespace http_server {
namespace {

using Chunk = std::array<char, 4096>;

bool ShouldRetry(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

}  // namespace

int MillisecondsUntil(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<std::chrono::milliseconds::rep>(left.count(), 0, INT_MAX));
}

Socket::Read Socket::ReadSome(std::string& buffer, Clock::time_point deadline,
                              const StopSignal* stop) {
  Chunk chunk;
  while (WaitFor(POLLIN, deadline, stop)) {
    const ssize_t size = recv(fd(), chunk.data(), chunk.size(), 0);
    if (ShouldRetry(size)) continue;
    if (size <= 0) return Read::kEnded;
    buffer.append(chunk.data(), static_cast<std::size_t>(size));
    return Read::kData;
  }
  return Clock::now() >= deadline ? Read::kTimedOut : Read::kEnded;
}

bool Socket::WriteSome(std::string_view& data) {
  const ssize_t size = send(fd(), data.data(), data.size(), MSG_NOSIGNAL);
  if (size < 0) return ShouldRetry(size);
  data.remove_prefix(static_cast<std::size_t>(size));
  return true;
}

bool Socket::WaitUntilWritable(Clock::time_point deadline) { return WaitFor(POLLOUT, deadline); }

void Socket::EndOutput() { shutdown(fd(), SHUT_WR); }

bool Socket::DiscardInput() {
  Chunk chunk;
  const ssize_t size = recv(fd(), chunk.data(), chunk.size(), 0);
  return size > 0 || ShouldRetry(size);
}

void Socket::Linger() {
  EndOutput();
  const auto deadline = Clock::now() + kLinger;
  while (WaitFor(POLLIN, deadline) && DiscardInput()) {
  }
}

// A passed deadline beats a ready socket, so a client gains no time by keeping it ready. A ready
// socket beats the signal, so a request that has arrived is served.
bool Socket::WaitFor(short event, Clock::time_point deadline, const StopSignal* stop) {
  std::array entries{pollfd{fd(), event, 0}, stop ? stop->PollEntry() : pollfd{-1, 0, 0}};
  while (const int timeout = MillisecondsUntil(deadline)) {
    const int ready = poll(entries.data(), entries.size(), timeout);
    if (ready > 0) return entries[0].revents != 0;
    if (ready < 0 && errno != EINTR) break;
  }
  return false;
}

}  // namespace http_server
