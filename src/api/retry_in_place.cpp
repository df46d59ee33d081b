// The wait between two attempts of a Retry that something other than the pool has called.
#include <jobpool/retry.hpp>
#include <os/clock.hpp>
#include <os/stop.hpp>

#include "engine/engine_lock.hpp"
#include "engine/execution.hpp"
#include "job/inside.hpp"
#include "queue/watches.hpp"

#include <exception>
#include <optional>
#include <utility>

namespace jobpool::detail {
namespace {

// Closing the pool or the job's lane ends the wait as it would end a retry that the pool holds, and
// so does cancelling the job. Returns whether the time came, and the lane's rate allows the
// attempt.
bool WaitInPool(const PoolIdentity& pool, Inbox& inbox, os::Time due,
                const std::stop_token& token) {
  Engine& engine = pool.engine();
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return false;
  const Ticket* const job = Inside::TicketIn(pool, pool.CallingThread().innermost);
  LaneState& lane = engine.LaneOrOwn(job != nullptr ? SubLaneOf(*job) : nullptr);
  Sleeper sleeper;
  sleeper.inbox = &inbox;
  const WaitList::Entry until_closed(sleeper, engine.lifecycle().close_waiters());
  const WaitList::Entry until_cancelled(sleeper, engine.lifecycle().cancel_waiters());
  bool needs_rate = lane.HasRate();
  while (engine.lifecycle().AllowsDelayUntil(lane, due) && (job == nullptr || !job->Cancelled()) &&
         !os::StopRequested(token)) {
    if (!engine.pool_clock().HasPassed(due)) {
      engine.Park(sleeper, os::kNever, due, nullptr);
    } else if (std::exchange(needs_rate, false)) {
      due = engine.schedule().ReserveStart(lane);
      if (engine.pool_clock().HasPassed(due)) return true;
    } else {
      return true;
    }
  }
  return false;
}

}  // namespace

bool AwaitNextAttempt(const RetryOptions& options, int failed_attempts,
                      const std::exception_ptr& error, const std::stop_token& token) {
  // With no exception, the thread is being ended.
  if (error == nullptr) return false;
  const PoolIdentity* const pool = Inside::InnermostPool(ThisThread());
  const Ticket* const job =
      pool != nullptr ? Inside::TicketIn(*pool, pool->CallingThread().innermost) : nullptr;
  const os::Time finish_by =
      job != nullptr && job->extras() != nullptr ? job->extras()->finish_by : os::kNever;
  std::optional<os::Time> due;
  try {
    due = NextAttemptAt(options, failed_attempts, error,
                        pool != nullptr ? pool->engine().pool_clock() : PoolClock(), finish_by);
  } catch (...) {
    if (std::current_exception() == error) return false;
    if (pool == nullptr) throw;
    pool->engine().Report(std::current_exception());
  }
  if (!due) return false;
  Inbox inbox;
  const auto wake = [](void* sleeping) { static_cast<Inbox*>(sleeping)->Wake(); };
  const os::StopCallback on_stop(token, wake, &inbox);
  if (pool != nullptr) return WaitInPool(*pool, inbox, *due, token);
  while (!os::StopRequested(token) && !os::HasPassed(*due)) inbox.Wait(*due, {});
  return !os::StopRequested(token);
}

}  // namespace jobpool::detail
