// Pushers that wait for room, oldest first.
#pragma once

#include <os/mutex.hpp>

#include "base/list.hpp"
#include "policy/room_rule.hpp"

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// One push that has to wait.
struct Pusher : Link<> {
  enum class State : std::uint8_t {
    kRunning,
    kBlocked,
    kGranted,           // A place is reserved for it, which no other push can take.
    kGrantedPastBound,  // The same, though the pool is full. See Turnover.
    kDismissed,         // The pool closed.
  };

  os::Parker parker;
  State state = State::kRunning;
  // It has run out of patience, and takes any room.
  bool overdue = false;
};

// It is guarded by the pool's lock.
class BlockedPushers {
 public:
  bool Empty() const { return count_ == 0; }
  std::size_t Size() const { return count_; }
  bool OldestIsOverdue() const { return pushers_.Front()->overdue; }
  bool AnyIsOverdue() const { return overdue_count_ != 0; }

  void Add(Pusher& pusher);
  void MarkOverdue(Pusher& pusher);
  // For a pusher that stops waiting by itself.
  void Remove(Pusher& pusher);

  // These wake pushers, and return how many. The caller reserves a place for each.
  std::size_t GrantRoom(os::Mutex& mutex, Grant whom, std::size_t room) REQUIRES(mutex);
  std::size_t GrantPastBound(os::Mutex& mutex) REQUIRES(mutex);

  void DismissAll(os::Mutex& mutex) REQUIRES(mutex);

 private:
  void LetGo(os::Mutex& mutex, Pusher& pusher, Pusher::State state) REQUIRES(mutex);

  std::uint32_t count_ = 0;
  std::uint32_t overdue_count_ = 0;
  List<Pusher> pushers_;
};

}  // namespace jobpool::detail
