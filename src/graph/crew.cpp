#include "graph/crew.hpp"

#include <os/lock.hpp>

namespace jobpool::detail {

// Whoever shares a step after this sees that the fork is answered, and offers another. A step that
// was shared before this is the helper's to find.
void Crew::Arrive(os::Atomic<std::size_t>& unanswered, bool stays) {
  const os::PromptLock lock(mutex_);
  unanswered.Add<os::kRelaxed>(~std::size_t{0});
  if (stays) ++busy_;
}

// The newest idle runner is the likeliest to be spinning still, and the oldest gets to leave.
std::size_t Crew::Share(std::span<StepNode* const> steps) {
  const os::PromptLock lock(mutex_);
  ready_.Push(steps);
  std::size_t unserved = steps.size();
  while (unserved != 0 && !idle_.Empty()) {
    if (Call(*idle_.Back())) --unserved;
  }
  return unserved;
}

Crew::Verdict Crew::Rest(CrewSeat& seat) {
  const os::PromptLock lock(mutex_);
  if (ready_.Size() != 0) return Verdict::kLookAgain;
  CountOneOut();
  if (is_over_) return Verdict::kLeave;
  seat.sleeps = false;
  seat.is_idle.Set(true);
  idle_.PushBack(seat);
  return Verdict::kWait;
}

bool Crew::Sleep(CrewSeat& seat) {
  const os::PromptLock lock(mutex_);
  seat.sleeps = seat.is_idle.LoadRelaxed();
  return seat.sleeps;
}

bool Crew::Quit(CrewSeat& seat) {
  const os::PromptLock lock(mutex_);
  if (!seat.is_idle.LoadRelaxed()) return false;
  Unlist(seat);
  return true;
}

void Crew::Leave(CrewSeat& seat) {
  const os::PromptLock lock(mutex_);
  seat.is_idle.LoadRelaxed() ? Unlist(seat) : CountOneOut();
}

void Crew::Unlist(CrewSeat& seat) {
  idle_.Remove(seat);
  seat.is_idle.Set(false);
}

// Returns whether the runner will come at once. It takes this lock before it leaves, so its seat
// and its deque are still there.
bool Crew::Call(CrewSeat& seat) {
  const bool sleeps = seat.sleeps;
  ++busy_;
  if (!sleeps) {
    Unlist(seat);
    return true;
  }
  ForkDeque& deque = seat.deque;
  const os::PromptLock lock(deque.mutex);
  Unlist(seat);
  deque.mutex.Wake(deque.parker);
  return !seat.is_helping;
}

// A runner sleeps only while a helper of its own is there, whose end will wake it.
void Crew::CountOneOut() {
  if (is_over_ || --busy_ != 0) return;
  is_over_ = true;
  while (!idle_.Empty()) Unlist(*idle_.Back());
}

}  // namespace jobpool::detail
