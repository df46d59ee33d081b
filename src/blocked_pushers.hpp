// Pushers that wait for room, oldest first.
#pragma once

#include <os/mutex.hpp>

#include "list.hpp"
#include "ticket.hpp"

#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

struct Pusher : Link<> {
  const Ticket* ticket = nullptr;
  os::Parker parker;
  bool overdue = false;  // It takes any room, and no longer waits for plenty.
  bool blocked = false;
  bool granted = false;  // It was let go with a slot reserved, which no other push can take.
};

// Guarded by the pool's lock.
class BlockedPushers {
 public:
  bool Empty() const { return count_ == 0; }
  std::size_t Size() const { return count_; }

  void Add(Pusher& pusher);
  void Remove(Pusher& pusher);

  bool OldestIsOverdue() const { return pushers_.Front()->overdue; }
  // Whether GrantNewest has not been called since the last Add.
  bool NewestIsFresh() const { return newest_is_fresh_; }

  // Grants up to `room` slots, one each, in order: to `all`, or else to the overdue. Returns how
  // many.
  std::size_t Grant(os::Mutex& mutex, std::size_t room, bool all) REQUIRES(mutex);
  // Grants one slot to the pusher that is likeliest to be still spinning.
  void GrantNewest(os::Mutex& mutex) REQUIRES(mutex);

  // These let pushers go with no slot: all of them, or those whose tickets must now be refused.
  void DismissAll(os::Mutex& mutex) REQUIRES(mutex);
  void DismissRefused(os::Mutex& mutex) REQUIRES(mutex);

 private:
  void LetGo(os::Mutex& mutex, Pusher& pusher) REQUIRES(mutex);

  std::uint32_t count_ = 0;
  bool newest_is_fresh_ = false;
  List<Pusher> pushers_;
};

}  // namespace jobpool::detail
