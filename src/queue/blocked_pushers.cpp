#include "queue/blocked_pushers.hpp"

#include "base/check.hpp"

#include <utility>

namespace jobpool::detail {

void BlockedPushers::Add(Pusher& pusher) {
  pushers_.PushBack(pusher);
  pusher.state = Pusher::State::kBlocked;
  ++count_;
}

void BlockedPushers::MarkOverdue(Pusher& pusher) {
  if (!std::exchange(pusher.overdue, true)) ++overdue_count_;
}

void BlockedPushers::Remove(Pusher& pusher) {
  JOBPOOL_CHECK(pusher.state == Pusher::State::kBlocked);
  pushers_.Remove(pusher);
  pusher.state = Pusher::State::kRunning;
  --count_;
  if (std::exchange(pusher.overdue, false)) --overdue_count_;
}

std::size_t BlockedPushers::GrantRoom(os::Mutex& mutex, Grant whom, std::size_t room) {
  if (whom == Grant::kNobody) return 0;
  std::size_t granted = 0;
  for (; granted < room && !Empty() && (whom == Grant::kEveryone || OldestIsOverdue()); ++granted) {
    LetGo(mutex, *pushers_.Front(), Pusher::State::kGranted);
  }
  return granted;
}

std::size_t BlockedPushers::GrantPastBound(os::Mutex& mutex) {
  LetGo(mutex, *pushers_.Front(), Pusher::State::kGrantedPastBound);
  return 1;
}

void BlockedPushers::DismissAll(os::Mutex& mutex) {
  while (!Empty()) LetGo(mutex, *pushers_.Front(), Pusher::State::kDismissed);
}

void BlockedPushers::LetGo(os::Mutex& mutex, Pusher& pusher, Pusher::State state) {
  Remove(pusher);
  pusher.state = state;
  mutex.Wake(pusher.parker);
}

}  // namespace jobpool::detail
