// SingleFlight::Submit.
#include <jobpool/single_flight.hpp>
#include <os/stop.hpp>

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

  // Returns `own`, which is its first reader, or a reader of another job that came first.
  //
  // A job can be joined only once it has room. Otherwise every worker might wait for a job whose
  // pusher waits for a worker (P7).
  Receipt Start(PendingPush& push, const Offer& offer, FlightTable::Use& key, Receipt own) {
    try {
      const EngineLock lock(engine());
      if (lock.InForkedChild()) {
        EndRefused(Status::kClosed);
        return own;
      }
      const Status room = push.FindRoom();
      has_looked_for_room_ = true;
      Receipt other = room == Status::kOk ? key.JoinOrLead(own) : key.Join();
      if (other.Valid()) return other;
      if (room == Status::kOk) {
        key_.emplace(std::move(key));
        push.Accept(offer);
      } else {
        EndRefused(push.Refuse(room));
      }
    } catch (...) {
      FailToStart(std::current_exception());
      throw;
    }
    return own;
  }

  // The caller's token ends its wait for room, but does not cancel a job that others may share.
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
    if (!key_) return;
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
  return flight.Start(push, offer, key, own);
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
