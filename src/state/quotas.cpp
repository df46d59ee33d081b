#include "state/quotas.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

using State = QuotaRequest::State;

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

// It goes through the requests in order, and returns whether the `newcomer` fits at its place in
// that.
bool Quotas::Serve(const Need* newcomer) {
  ++round_;
  QuotaRequest* request = requests_.Front();
  for (; request != nullptr; request = List<QuotaRequest>::After(*request)) {
    if (newcomer != nullptr && newcomer->Outranks(request->need)) break;
    if (request->state != State::kWaiting || !FitsThisRound(request->need, request)) continue;
    StopWaiting(*request, State::kGranted);
    ReserveCost(request->need.lane, request->need.cost);
    effects_.Wake(request->sleeper);
  }
  return newcomer != nullptr && FitsThisRound(*newcomer, request);
}

// Returns whether the need fits. If it does not, it closes the bound that it lacks for this round.
// `own` is its request, or the one that it would stand before.
bool Quotas::FitsThisRound(const Need& need, const QuotaRequest* own) {
  if (LimitsKey(need) && !KeyHasPlace(need, own)) return false;
  if (need.cost == 0) return true;
  const auto fits = [&](CostBound& bound, std::size_t free) {
    if (need.cost > free) bound.closed_in_round = round_;
    return bound.closed_in_round != round_;
  };
  return (need.lane.limits == nullptr || fits(need.lane.limits->cost, FreeIn(need.lane))) &&
         fits(pool_, FreeInPool());
}

// A request that is ahead counts as having a place in its key, though it may be waiting for its
// cost.
bool Quotas::KeyHasPlace(const Need& need, const QuotaRequest* own) const {
  const std::size_t most = need.lane.limits->max_per_key;
  std::size_t taken = need.lane.JobsOfKey(*need.key);
  bool is_ahead = true;
  for (const QuotaRequest* other = requests_.Front(); other != nullptr && taken < most;
       other = List<QuotaRequest>::After(*other)) {
    is_ahead = is_ahead && other != own;
    const bool is_rival = &other->need.lane == &need.lane && other->need.key == need.key;
    if (is_rival && (is_ahead || other->state == State::kGranted)) ++taken;
  }
  return taken < most;
}

std::size_t Quotas::WaitingIn(const LaneState& lane) const {
  std::size_t count = 0;
  for (const QuotaRequest* request = requests_.Front(); request != nullptr;
       request = List<QuotaRequest>::After(*request))
    count += &request->need.lane == &lane && request->state == State::kWaiting ? 1 : 0;
  return count;
}

void Quotas::Insert(QuotaRequest& request) {
  QuotaRequest* next = requests_.Front();
  while (next != nullptr && !request.need.Outranks(next->need))
    next = List<QuotaRequest>::After(*next);
  requests_.InsertBefore(next, request);
}

void Quotas::Block(QuotaRequest& request) {
  Insert(request);
  request.state = State::kWaiting;
  request.patient = true;
  ++waiting_;
}

void Quotas::EndPatience(QuotaRequest& request) {
  if (request.state != State::kWaiting || !std::exchange(request.patient, false)) return;
  ++impatient_;
  effects_.Add(Effects::kLease);
}

void Quotas::StopWaiting(QuotaRequest& request, State state) {
  --waiting_;
  if (!request.patient) --impatient_;
  request.state = state;
}

void Quotas::Reserve(QuotaRequest& request) {
  Insert(request);
  request.state = State::kGranted;
  ReserveCost(request.need.lane, request.need.cost);
}

void Quotas::Release(QuotaRequest& request) {
  if (request.state == State::kWaiting || request.state == State::kGranted) {
    request.state == State::kWaiting ? StopWaiting(request, State::kNone)
                                     : UnreserveCost(request.need.lane, request.need.cost);
    requests_.Remove(request);
    effects_.Add(Effects::kQuota);
  }
  request.state = State::kNone;
}

void Quotas::Dismiss(const LaneState& lane) {
  for (QuotaRequest* next = requests_.Front(); next != nullptr;) {
    QuotaRequest& request = *std::exchange(next, List<QuotaRequest>::After(*next));
    if (&request.need.lane != &lane || request.state != State::kWaiting) continue;
    Release(request);
    request.state = State::kDismissed;
    effects_.Wake(request.sleeper);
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
