#include "engine/shedder.hpp"

#include "policy/tuning.hpp"

#include <utility>

namespace jobpool::detail {
namespace {

os::Time WaitingSince(Conditions& job) { return job.ticket().extras()->waiting_since; }

}  // namespace

std::unique_ptr<LaneShedder> Shedder::Make(Engine& engine, LaneState& lane,
                                           os::Duration target_wait) {
  if (target_wait == os::Duration::zero()) return nullptr;
  return std::make_unique<Shedder>(engine, lane, target_wait);
}

// All the ready jobs of a lane that sheds are in its tree. Those that are spared are few or old,
// and so are soon taken.
Conditions* Shedder::OldestOf(int priority) const {
  Conditions* job = lane_.queue().tree().FirstNot(
      [priority](const Conditions& other) { return other.priority > priority; });
  for (std::size_t left = tuning::kStepsPerLock;
       left != 0 && job != nullptr && job->priority == priority; --left) {
    if (job->begun == 0 && job->gate == kRateAndPause) return job;
    job = Tree<Conditions>::After(*job);
  }
  return nullptr;
}

Conditions* Shedder::LeastUrgent() const {
  const Conditions* const last = lane_.queue().tree().Back();
  return last != nullptr ? OldestOf(last->priority) : nullptr;
}

Ticket* Shedder::Plan(os::Time now, os::Time& when) {
  when = os::kNever;
  const bool is_paused = lane_.paused() || engine_.schedule().paused();
  Conditions* const least = is_paused ? nullptr : LeastUrgent();
  Conditions* victim = rule_.shedding() && !is_paused ? OldestOf(*rule_.shedding()) : nullptr;
  if (victim == nullptr) {
    if (rule_.shedding() || least == nullptr) rule_.Reset();
    if (least == nullptr) return nullptr;
    when = rule_.Watch({least->priority, WaitingSince(*least)}, now);
    if (!rule_.shedding()) return nullptr;
    victim = least;
  }
  if (least != nullptr && WaitingSince(*least) < WaitingSince(*victim)) victim = least;
  when = rule_.DropAt(WaitingSince(*victim));
  return &victim->ticket();
}

void Shedder::Review() {
  engine_.AssertHeld();
  os::Time when;
  Plan(engine_.clock().Now(), when);
  engine_.timers().Unset(*this);
  if (when != os::kNever) engine_.timers().Set(*this, when);
}

void Shedder::Ring() noexcept {
  engine_.AssertHeld();
  const os::Time now = engine_.clock().Now();
  os::Time due;
  Ticket* const victim = Plan(now, due);
  if (victim != nullptr && due <= now) Shed(*victim);
  Review();
}

bool Shedder::DisplaceBelow(int priority) {
  engine_.AssertHeld();
  Conditions* const victim = LeastUrgent();
  if (victim == nullptr || victim->priority >= priority) return false;
  Shed(victim->ticket());
  return true;
}

void Shedder::Shed(Ticket& ticket) {
  TakenJob job;
  engine_.Withdraw(ticket, Status::kFull, job);
  engine_.backlog().Count(&Counters::shed, lane_);
  engine_.timers().AddDrop(std::move(job));
  engine_.effects().Add(Effects::kDispatcher);  // It may have to start a chore thread.
}

}  // namespace jobpool::detail
