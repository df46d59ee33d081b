#include "blocked_pushers.hpp"

namespace jobpool::detail {

void BlockedPushers::Add(Pusher& pusher) {
  pushers_.PushBack(pusher);
  pusher.blocked = true;
  newest_is_fresh_ = true;
  ++count_;
}

void BlockedPushers::Remove(Pusher& pusher) {
  pushers_.Remove(pusher);
  pusher.blocked = false;
  --count_;
}

std::size_t BlockedPushers::Grant(os::Mutex& mutex, std::size_t room, bool all) {
  std::size_t granted = 0;
  for (; granted < room && !Empty() && (all || OldestIsOverdue()); ++granted) {
    pushers_.Front()->granted = true;
    LetGo(mutex, *pushers_.Front());
  }
  return granted;
}

void BlockedPushers::GrantNewest(os::Mutex& mutex) {
  newest_is_fresh_ = false;
  pushers_.Back()->granted = true;
  LetGo(mutex, *pushers_.Back());
}

void BlockedPushers::DismissAll(os::Mutex& mutex) {
  while (!Empty()) LetGo(mutex, *pushers_.Front());
}

void BlockedPushers::DismissRefused(os::Mutex& mutex) {
  pushers_.ForEach([&](Pusher& pusher) {
    mutex.AssertHeld();
    if (pusher.ticket != nullptr && pusher.ticket->Refusal() != Status::kOk) LetGo(mutex, pusher);
  });
}

void BlockedPushers::LetGo(os::Mutex& mutex, Pusher& pusher) {
  Remove(pusher);
  mutex.Wake(pusher.parker);
}

}  // namespace jobpool::detail
