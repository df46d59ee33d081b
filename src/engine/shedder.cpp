#include "engine/shedder.hpp"

#include "engine/timing.hpp"
#include "policy/tuning.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

// The most jobs that one push looks at, to make room for its cost.
constexpr std::size_t kMostDisplaced = 1024;

os::Time WaitingSince(Conditions& job) { return job.ticket().extras()->waiting_since; }
bool IsSpared(const Conditions& job) { return job.begun != 0 || job.gate != kRateAndPause; }

}  // namespace

std::unique_ptr<LaneShedder> Shedder::Make(Engine& engine, LaneState& lane,
                                           os::Duration target_wait) {
  if (target_wait == os::Duration::zero()) return nullptr;
  return std::make_unique<Shedder>(engine, lane, target_wait);
}

// All the ready jobs of a lane that sheds are in its tree.
Conditions* Shedder::FirstOf(int priority) const {
  return lane_.queue().tree().FirstNot(
      [priority](const Conditions& other) { return other.priority > priority; });
}

// It gives up after a few spared jobs. Those are few or old, and so are soon taken.
Conditions* Shedder::OldestOf(int priority) const {
  Conditions* job = FirstOf(priority);
  for (std::size_t left = tuning::kStepsPerLock;
       left != 0 && job != nullptr && job->priority == priority; --left) {
    if (!IsSpared(*job)) return job;
    job = Tree<Conditions>::After(*job);
  }
  return nullptr;
}

// The job to shed first. Given a `priority`, only the jobs that are more urgent count.
Conditions* Shedder::LeastUrgent(std::optional<int> priority) const {
  const Tree<Conditions>& ready = lane_.queue().tree();
  for (std::size_t left = tuning::kStepsPerLock; left != 0; --left) {
    Conditions* const end = priority ? FirstOf(*priority) : nullptr;
    const Conditions* const last = end != nullptr ? Tree<Conditions>::Before(*end) : ready.Back();
    if (last == nullptr) break;
    priority = last->priority;
    if (Conditions* const job = OldestOf(*priority)) return job;
  }
  return nullptr;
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
  Plan(engine_.pool_clock().Now(), when);
  engine_.timers().Unset(*this);
  if (when != os::kNever) engine_.timers().Set(*this, when);
}

void Shedder::Ring() noexcept {
  engine_.AssertHeld();
  const os::Time now = engine_.pool_clock().Now();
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

// It drops none unless it finds enough among the first of them.
void Shedder::DisplaceCost(std::size_t cost, int priority) {
  engine_.AssertHeld();
  std::vector<Ticket*> victims;
  Conditions* job = LeastUrgent();
  for (std::size_t left = kMostDisplaced; cost != 0; --left) {
    if (left == 0 || job == nullptr || job->priority >= priority) return;
    if (job->has_cost != 0 && !IsSpared(*job)) {
      victims.push_back(&job->ticket());
      cost -= std::min(cost, job->cost());
    }
    Conditions* const after = Tree<Conditions>::After(*job);
    job = after != nullptr && after->priority == job->priority ? after : LeastUrgent(job->priority);
  }
  for (Ticket* const victim : victims) Shed(*victim);
}

// Its cost is given back with its place, for the push that may be taking that.
void Shedder::Shed(Ticket& ticket) {
  engine_.schedule().GiveBackCost(*ticket.conditions());
  DropAsChore(engine_, ticket, Status::kFull);
  engine_.backlog().Count(&Counters::shed, lane_);
}

}  // namespace jobpool::detail
