// The base of the futures that have no job of their own.
#pragma once

#include <jobpool/detail/receipt.hpp>
#include <jobpool/detail/target.hpp>

#include "job/jobless.hpp"
#include "results/result_ticket.hpp"

#include <concepts>
#include <utility>

namespace jobpool::detail {

// What the continuations of a future inherit from it.
struct Heritage {
  static Heritage Of(const ResultTicket& ticket) { return {ticket.Home(), ticket.OwnPriority()}; }

  Target home;
  int priority = 0;
};

class JoblessTicket : public ResultTicket, public Jobless {
 public:
  JoblessTicket(Engine& engine, const JobType& type, const Heritage& heritage) noexcept
      : ResultTicket(engine, type),
        has_home_(heritage.home.engine != nullptr),
        priority_(heritage.priority) {}

  // Makes a T that belongs to `engine`, which is that of the home if there is one. `first`
  // becomes its first reader, and is all that keeps it.
  template <std::derived_from<JoblessTicket> T, class... Args>
  static T& Make(Receipt& first, Engine& engine, const JobType& type, const Heritage& heritage,
                 Args&&... args) {
    const Ref<T> ticket =
        engine.MakeTicket<T>(engine.identity().CallingThread(), {heritage.home.lane}, type,
                             heritage, std::forward<Args>(args)...);
    ticket->BeginReading();
    first = Receipt(ticket.get());
    return *ticket;
  }

  Jobless* AsJobless() final { return this; }
  Target Home() const final { return has_home_ ? ResultTicket::Home() : Target(); }
  int OwnPriority() const final { return priority_; }

 private:
  const bool has_home_;
  const int priority_;
};

}  // namespace jobpool::detail
