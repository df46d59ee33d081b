#include "state/quotas.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

using State = Claim::State;

std::size_t Quotas::CostCapacityOf(const LaneState& lane) const {
  return std::min(pool_.cost_capacity,
                  lane.limits != nullptr ? lane.limits->cost.cost_capacity : kUnlimited);
}

std::size_t Quotas::FreeIn(const LaneState& lane) {
  return lane.limits != nullptr ? lane.limits->cost.FreeBeside(lane.cost()) : kUnlimited;
}

bool Quotas::Fit(const Need& need) { return !Bind(need) || Serve(&need); }

std::size_t Quotas::CostLackedBy(const Need& need) const {
  if (LimitsKey(need) && !KeyHasPlace(need, nullptr)) return 0;
  return need.cost - std::min({need.cost, FreeIn(need.lane), FreeInPool()});
}

// It goes through the claims in order, and returns whether the `newcomer` fits at its place in
// that.
bool Quotas::Serve(const Need* newcomer) {
  ++round_;
  Claim* claim = claims_.Front();
  for (; claim != nullptr; claim = List<Claim>::After(*claim)) {
    if (newcomer != nullptr && newcomer->Outranks(claim->need)) break;
    if (claim->state != State::kWaiting || !FitsThisRound(claim->need, claim)) continue;
    StopWaiting(*claim, State::kGranted);
    ReserveCost(claim->need.lane, claim->need.cost);
    effects_.Wake(claim->sleeper);
  }
  return newcomer != nullptr && FitsThisRound(*newcomer, claim);
}

// Returns whether the need fits. If it does not, it closes the bound that it lacks for this round.
// `own` is its claim, or the one that it would stand before.
bool Quotas::FitsThisRound(const Need& need, const Claim* own) {
  if (LimitsKey(need) && !KeyHasPlace(need, own)) return false;
  if (need.cost == 0) return true;
  const auto fits = [&](CostBound& bound, std::size_t free) {
    if (need.cost > free) bound.closed_in_round = round_;
    return bound.closed_in_round != round_;
  };
  return (need.lane.limits == nullptr || fits(need.lane.limits->cost, FreeIn(need.lane))) &&
         fits(pool_, FreeInPool());
}

// A claim that is ahead counts as having a place in its key, though it may be waiting for its cost.
bool Quotas::KeyHasPlace(const Need& need, const Claim* own) const {
  const std::size_t most = need.lane.limits->max_per_key;
  std::size_t taken = need.lane.JobsOfKey(*need.key);
  bool is_ahead = true;
  for (const Claim* other = claims_.Front(); other != nullptr && taken < most;
       other = List<Claim>::After(*other)) {
    is_ahead = is_ahead && other != own;
    const bool is_rival = &other->need.lane == &need.lane && other->need.key == need.key;
    if (is_rival && (is_ahead || other->state == State::kGranted)) ++taken;
  }
  return taken < most;
}

std::size_t Quotas::WaitingIn(const LaneState& lane) const {
  std::size_t count = 0;
  for (const Claim* claim = claims_.Front(); claim != nullptr; claim = List<Claim>::After(*claim))
    count += &claim->need.lane == &lane && claim->state == State::kWaiting ? 1 : 0;
  return count;
}

void Quotas::Insert(Claim& claim) {
  Claim* next = claims_.Front();
  while (next != nullptr && !claim.need.Outranks(next->need)) next = List<Claim>::After(*next);
  claims_.InsertBefore(next, claim);
}

void Quotas::Block(Claim& claim) {
  Insert(claim);
  claim.state = State::kWaiting;
  claim.patient = true;
  ++waiting_;
}

void Quotas::EndPatience(Claim& claim) {
  if (claim.state != State::kWaiting || !std::exchange(claim.patient, false)) return;
  ++impatient_;
  effects_.Add(Effects::kLease);
}

void Quotas::StopWaiting(Claim& claim, State state) {
  --waiting_;
  if (!claim.patient) --impatient_;
  claim.state = state;
}

void Quotas::Reserve(Claim& claim) {
  Insert(claim);
  claim.state = State::kGranted;
  ReserveCost(claim.need.lane, claim.need.cost);
}

void Quotas::Release(Claim& claim) {
  if (claim.state == State::kWaiting || claim.state == State::kGranted) {
    claim.state == State::kWaiting ? StopWaiting(claim, State::kNone)
                                   : UnreserveCost(claim.need.lane, claim.need.cost);
    claims_.Remove(claim);
    effects_.Add(Effects::kQuota);
  }
  claim.state = State::kNone;
}

void Quotas::Dismiss(const LaneState& lane) {
  for (Claim* next = claims_.Front(); next != nullptr;) {
    Claim& claim = *std::exchange(next, List<Claim>::After(*next));
    if (&claim.need.lane != &lane || claim.state != State::kWaiting) continue;
    Release(claim);
    claim.state = State::kDismissed;
    effects_.Wake(claim.sleeper);
  }
}

void Quotas::ReserveCost(LaneState& lane, std::size_t cost) {
  pool_.reserved.Add(cost);
  if (lane.limits != nullptr) lane.limits->cost.reserved.Add(cost);
}

// It leaves most of what is free for other pushers.
std::size_t Quotas::ReserveWindow(LaneState& lane) {
  const std::size_t cost = waiting_ == 0 ? std::min(FreeIn(lane) / 2, FreeInPool() / 8) : 0;
  ReserveCost(lane, cost);
  return cost;
}

void Quotas::UnreserveCost(LaneState& lane, std::size_t cost) {
  pool_.reserved.Subtract(cost);
  if (lane.limits != nullptr) lane.limits->cost.reserved.Subtract(cost);
}

}  // namespace jobpool::detail
