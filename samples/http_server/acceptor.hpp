#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "descriptor.hpp"
#include "socket.hpp"
#include "stop_signal.hpp"

namespace http_server {

// Accepts connections on loopback, and answers 503 to those that no worker takes. It waits only in
// one poll, so no client can hold it up.
class Acceptor {
 public:
  // Moves the socket away and returns true, or leaves it and returns false.
  using Offer = std::function<bool(Socket&)>;

  // Port 0 picks a free one. Throws std::system_error.
  explicit Acceptor(std::uint16_t port);

  std::uint16_t port() const { return port_; }

  // Returns after the signal, with the port closed.
  void Run(const StopSignal& stop, const Offer& offer);

 private:
  // Has been sent its 503, and is kept open until it has read it (see kLinger).
  struct RefusedClient {
    Socket socket;
    Clock::time_point close_at;
  };

  std::vector<pollfd> Poll(const StopSignal& stop) const;
  void AcceptSome(const Offer& offer);
  void Refuse(Socket socket);
  void TendRefused(std::span<const pollfd> entries);

  Descriptor listener_;
  std::uint16_t port_ = 0;
  std::deque<RefusedClient> refused_;  // oldest first
  Clock::time_point paused_until_{};
  bool reported_pause_ = false;
};

}  // namespace http_server
