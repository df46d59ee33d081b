#include "blocked_pushers.hpp"

namespace jobpool::detail {

void BlockedPushers::Add(Pusher& pusher) {
  pushers_.PushBack(pusher);
  pusher.blocked = true;
  ++count_;
}

void BlockedPushers::Remove(Pusher& pusher) {
  pushers_.Remove(pusher);
  pusher.blocked = false;
  --count_;
}

std::size_t BlockedPushers::Grant(os::Mutex& mutex, std::size_t room, bool plenty) {
  std::size_t granted = 0;
  for (; granted < room && !Empty() && (plenty || pushers_.Front()->overdue); ++granted) {
    pushers_.Front()->granted = true;
    LetGo(mutex, *pushers_.Front());
  }
  return granted;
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
