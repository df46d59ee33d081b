// The two bounds besides the queue's: on the cost of jobs, and on the jobs of one key.
#pragma once

#include "base/effects.hpp"
#include "base/list.hpp"
#include "queue/lane_state.hpp"
#include "queue/schedule.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>

namespace jobpool::detail {

// What one push needs of those bounds.
struct Need {
  bool Outranks(const Need& other) const {
    return &lane == &other.lane ? priority > other.priority
                                : lane.UrgencyOf(priority) > other.lane.UrgencyOf(other.priority);
  }

  LaneState& lane;
  std::size_t cost = 0;
  std::optional<std::uint64_t> key{};
  int priority = 0;
};

// A push that waits for its need, or has that reserved.
struct QuotaRequest : Link<> {
  enum class State : std::uint8_t { kNone, kWaiting, kGranted, kDismissed };

  QuotaRequest(const Need& needed, Sleeper& pusher) : need(needed), sleeper(pusher) {}

  const Need need;
  Sleeper& sleeper;
  // Quotas keeps these two.
  State state = State::kNone;
  bool patient = false;
};

// Requests are granted by priority and then by age. One that does not fit keeps those behind it
// from the bound that it waits for, so that small jobs cannot starve a large one. It keeps them
// from no other bound, so a full key holds up no other key, and a full lane no other lane.
//
// It is a part of Admission. The Schedule has the counts of the jobs that were accepted.
class Quotas {
 public:
  Quotas(Effects& effects, const Schedule& schedule, std::size_t cost_capacity)
      : effects_(effects), schedule_(schedule), pool_{.cost_capacity = cost_capacity} {}

  // Whether the lane or the pool has a bound that the need counts against.
  bool Bind(const Need& need) const {
    return (need.cost != 0 && CostCapacityOf(need.lane) != kUnlimited) || LimitsKey(need);
  }
  bool CouldEverFit(const Need& need) const { return need.cost <= CostCapacityOf(need.lane); }
  // Whether a job with that need may be accepted now.
  bool Fit(const Need& need);

  // How much more cost would have to be free for it. That is none while its key is full.
  std::size_t CostLackedBy(const Need& need) const;

  // How many requests wait, and whether one of those must hear of the very next job that ends.
  std::size_t waiting() const { return waiting_; }
  std::size_t WaitingIn(const LaneState& lane) const;
  bool AnyIsImpatient() const { return impatient_ != 0; }

  void Block(QuotaRequest& request);
  void EndPatience(QuotaRequest& request);
  // Keeps a need that has been found to fit, while its pusher lets go of the lock.
  void Reserve(QuotaRequest& request);
  // This may be called in any state.
  void Release(QuotaRequest& request);
  void Dismiss(const LaneState& lane);
  // For the commit: grants the requests that fit, and has their pushers woken.
  void Grant() { Serve(nullptr); }

  // These keep some cost for an outbox's window, and give it back. The first returns how much.
  std::size_t ReserveWindow(LaneState& lane);
  void UnreserveCost(LaneState& lane, std::size_t cost);

 private:
  std::size_t CostCapacityOf(const LaneState& lane) const;
  static bool LimitsKey(const Need& need) {
    return need.key && need.lane.limits != nullptr && need.lane.limits->max_per_key != kUnlimited;
  }
  std::size_t FreeInPool() const { return pool_.FreeBeside(schedule_.cost()); }
  static std::size_t FreeIn(const LaneState& lane);
  bool Serve(const Need* newcomer);
  bool FitsThisRound(const Need& need, const QuotaRequest* own);
  bool KeyHasPlace(const Need& need, const QuotaRequest* own) const;
  void Insert(QuotaRequest& request);
  void StopWaiting(QuotaRequest& request, QuotaRequest::State state);
  void ReserveCost(LaneState& lane, std::size_t cost);

  std::uint32_t waiting_ = 0;
  std::uint32_t impatient_ = 0;
  Effects& effects_;
  const Schedule& schedule_;
  CostBound pool_;
  // Those that wait and those that are granted, by priority and then by age.
  List<QuotaRequest> requests_;
  // It counts the calls of Serve.
  std::uint64_t round_ = 0;
};

}  // namespace jobpool::detail
