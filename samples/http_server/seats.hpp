#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "descriptor.hpp"

namespace http_server {

// A client may finish with one connection and open the next before the first one's worker is back
// in the pool. So that it is not refused, this tells a worker that is about to be free from one
// that is really taken. There is a seat for each worker. Every call is thread-safe.
class Seats {
 public:
  enum class State {
    kListening,  // reading, or sending what fits at once: it ends promptly if the client hangs up
    kBusy,       // in a handler, or waiting for the client to read
    kClosing,    // sending what fits at once of the last response
  };

  // One connection's claim on a worker. It must end before the connection's socket is closed.
  class Seat {
   public:
    Seat(Seats& seats, int fd);
    Seat(Seat&& other) noexcept : seats_(std::exchange(other.seats_, nullptr)), fd_(other.fd_) {}
    ~Seat() { Leave(); }

    void Set(State state);

    // After this the worker must return to the pool without waiting for anything.
    void Leave();

   private:
    Seats* seats_;  // null once left
    int fd_;
  };

  // Throws std::system_error.
  explicit Seats(std::size_t count);

  // Whether a seat is free. If none is, it first waits for the connections that are ending, which
  // depends on no client and no handler.
  bool HasRoom();

 private:
  bool AnyIsEnding() const;

  const std::size_t count_;
  const Descriptor hang_ups_;  // an epoll set, which reports the clients that have hung up

  std::mutex mutex_;                      // covers the next two, and what is in hang_ups_
  std::unordered_map<int, State> taken_;  // by descriptor
  std::size_t closing_ = 0;
  std::condition_variable changed_;
};

}  // namespace http_server
