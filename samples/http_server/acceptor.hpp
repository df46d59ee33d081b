#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "descriptor.hpp"
#include "socket.hpp"
#include "stop_signal.hpp"

namespace http_server {

// Accepts connections on loopback, and answers 503 to those that no worker takes. It waits for
// clients only in one poll, so none can hold it up.
class Acceptor {
 public:
  // Moves the socket away and returns true, or leaves it and returns false.
  using Offer = std::function<bool(Socket&)>;

  // Port 0 picks a free one. Throws std::system_error.
  explicit Acceptor(std::uint16_t port);

  std::uint16_t port() const { return port_; }

  // Returns after the signal, with the port closed.
  void Run(const StopSignal& stop, const Offer& offer);

  // Takes a socket that has been sent its last response, and closes it after the linger, so that no
  // worker waits for that. Any thread may call it. Once Run has returned, the caller does the wait.
  void Dismiss(Socket socket);

 private:
  // Has been sent its last response, and is kept open until it has read it (see kLinger).
  struct LingeringClient {
    Socket socket;
    Clock::time_point close_at;
  };

  std::vector<pollfd> Poll(const StopSignal& stop) const;
  void AcceptSome(const Offer& offer);
  void Refuse(Socket socket);
  void Linger(Socket socket);
  void TendLingering(std::span<const pollfd> entries);
  void TakeDismissed();
  bool TryToEnd();

  Descriptor listener_;
  std::uint16_t port_ = 0;
  std::deque<LingeringClient> lingering_;  // oldest first
  Clock::time_point paused_until_{};
  bool reported_pause_ = false;

  Descriptor doorbell_;  // an eventfd, which Dismiss rings
  std::mutex mutex_;     // covers the next two
  std::vector<Socket> dismissed_;
  bool ended_ = false;
};

}  // namespace http_server
