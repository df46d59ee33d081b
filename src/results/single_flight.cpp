// SingleFlight::Submit.
#include <jobpool/single_flight.hpp>
#include <os/stop.hpp>

#include "base/run_then.hpp"
#include "engine/engine_lock.hpp"
#include "engine/pending_push.hpp"
#include "results/flight_table.hpp"
#include "results/result_ticket.hpp"

#include <exception>
#include <optional>
#include <utility>

namespace jobpool::detail {
namespace {

// It gives up its key before its future is ready, so whoever has seen it end starts afresh.
class Flight final : public ResultTicket {
 public:
  using ResultTicket::ResultTicket;

  // Returns a reader of this job, or of another that came first. The caller must be listed.
  //
  // A job can be joined only once it has room. Otherwise every worker might wait for a job whose
  // pusher waits for a worker (P7).
  Receipt Start(PendingPush& push, const Offer& offer, FlightTable::Use& key,
                FlightTable::Caller& caller) {
    try {
      const EngineLock lock(engine());
      const Status room = lock.InForkedChild() ? Status::kClosed : push.FindRoom();
      has_looked_for_room_ = true;
      if (Receipt other = key.Delist(caller, room == Status::kOk); other.Valid()) return other;
      if (room == Status::kOk) {
        key_.emplace(std::move(key));
        push.Accept(offer);
      } else {
        EndRefused(lock.InForkedChild() ? room : push.Refuse(room));
      }
    } catch (...) {
      key.IsEmpty() ? FailToStart(std::current_exception())
                    : static_cast<void>(key.Delist(caller, false));
      throw;
    }
    return caller.own;
  }

  // The caller's token ends its wait for room, but does not cancel a job that others may share. So
  // does another caller that has got room first, whose job may take all that there is.
  static void StopWaitingForRoom(void* ticket) {
    Flight& flight = *static_cast<Flight*>(ticket);
    Engine& pool = flight.engine();
    const EngineLock lock(pool);
    if (!lock.InForkedChild() && !flight.has_looked_for_room_) flight.MarkCancelled(pool.effects());
  }

  bool LeaveUnlessLast() override {
    return key_ ? key_->LeaveUnlessLast(*this) : ResultTicket::LeaveUnlessLast();
  }
  std::exception_ptr Deliver(Status status, std::exception_ptr error) override {
    Land();
    return ResultTicket::Deliver(status, std::move(error));
  }
  void DeliverSuccess() noexcept override {
    Land();
    ResultTicket::DeliverSuccess();
  }

 private:
  void Land() noexcept {
    key_->Land(*this);
    std::optional<FlightTable::Use> key;
    const EngineLock lock(engine());
    key.swap(key_);
  }

  // Those who have joined meanwhile get the exception too. The pusher reads it.
  void FailToStart(std::exception_ptr error) noexcept {
    Land();
    {
      const EngineLock lock(engine());
      BeginEndWithoutJob();
    }
    Dependent::ProceedAll(EndWithoutJob(Status::kFailed, std::move(error)));
    static_cast<void>(ReadError());
  }

  // These are written under the pool's lock.
  bool has_looked_for_room_ = false;
  std::optional<FlightTable::Use> key_;
};

Receipt Launch(Target target, FlightTable::Use& key, const Offer& offer,
               const PushOptions& options) {
  PendingPush push(target, options, WhenFull::kWait);
  // A worker may wait for the job while that is still being copied, and must hear when it is in.
  push.KeepInSchedule();
  Flight& flight = push.MakeTicket<Flight>(*offer.type);
  flight.BeginReading();
  const Receipt own(&flight);
  std::optional<os::StopCallback> on_stop;
  if (os::CanStop(options.stop))
    on_stop.emplace(options.stop, &Flight::StopWaitingForRoom, &flight);
  FlightTable::Caller caller(own);
  Receipt job = key.JoinOrList(caller);
  if (job.Valid()) return job;
  const auto wake_others = [&] {
    for (const Pinned& other : caller.overtaken) {
      Flight::StopWaitingForRoom(static_cast<Flight*>(other.get()));
    }
  };
  RunThen([&] { job = flight.Start(push, offer, key, caller); }, wake_others);
  return job;
}

}  // namespace

FlightsHandle::FlightsHandle(const KeyType& type) : table_(new FlightTable(type)) {}
FlightsHandle::~FlightsHandle() { table_->DropRef(); }

Receipt FlightsHandle::Submit(Target target, const void* key, std::size_t hash, const Offer& offer,
                              const PushOptions& options) const {
  Check(options);
  FlightTable::Use use = table_->Find(key, hash);
  Receipt job = use.Join();
  if (!job.Valid()) job = Launch(target, use, offer, options);
  return os::CanStop(options.stop) ? Follow(std::move(job), options.stop) : std::move(job);
}

}  // namespace jobpool::detail
