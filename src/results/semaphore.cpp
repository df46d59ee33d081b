// Semaphore: a line of promises, under the lock of their pool.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/semaphore.hpp>

#include "base/reentry.hpp"
#include "base/tree.hpp"
#include "engine/config.hpp"
#include "engine/engine_lock.hpp"
#include "job/inside.hpp"
#include "results/promise_ticket.hpp"

#include <new>
#include <string>

namespace jobpool {
namespace detail {

// The Semaphore and each Permit have a reference.
class SemaphoreState final : public RefCounted {
 public:
  SemaphoreState(Where where, std::size_t permits)
      : where_(where), permits_(permits), free_(permits) {}

  Receipt Acquire(std::size_t count, int priority) {
    if (count > permits_) {
      Reject("count", std::to_string(count),
             "must be at most the semaphore's " + std::to_string(permits_) + " permits");
    }
    Receipt future;
    Request& request =
        JoblessTicket::Make<Request>(future, engine(), kResultType<Semaphore::Permit>,
                                     {where_.target(), priority}, *this, count);
    const EngineLock lock(engine());
    if (lock.InForkedChild() || !TakesRequests()) {
      request.EndRefused(Status::kClosed);
    } else if (count <= free_ &&
               (count == 0 || line_.Empty() || request.Precedes(*line_.Front()))) {
      free_ -= count;
      MakePermit(request);
      request.FulfilAtOnce();
    } else if (request.Open(lane())) {
      line_.Insert(request);
    }
    return future;
  }

  void GiveBack(std::size_t count) {
    const EngineLock lock(engine());
    if (lock.InForkedChild()) return;
    free_ += count;
    Grant();
  }

  void Close() {
    const EngineLock lock(engine());
    if (lock.InForkedChild()) return;
    is_closed_ = true;
    while (Request* const request = line_.Front()) request->Abandon();
  }

  std::size_t Available() const {
    const EngineLock lock(engine());
    return lock.InForkedChild() ? 0 : free_;
  }

 private:
  // It is in the line for as long as it is open, and may use the semaphore only then.
  class Request final : public PromiseTicket, public TreeLink<SemaphoreState> {
   public:
    Request(Engine& engine, const JobType& type, const Heritage& heritage,
            SemaphoreState& semaphore, std::size_t count) noexcept
        : PromiseTicket(engine, type, heritage), semaphore_(semaphore), count_(count) {}

    using PromiseTicket::FulfilAtOnce;
    bool Precedes(const Request& other) const { return OwnPriority() > other.OwnPriority(); }
    std::size_t count() const { return count_; }

   private:
    void OnClosed() override { semaphore_.line_.Remove(*this); }
    // Those behind it may need fewer permits.
    void Break(Status reason) noexcept override {
      const Ref<SemaphoreState> semaphore(semaphore_);
      PromiseTicket::Break(reason);
      semaphore->Grant();
    }

    SemaphoreState& semaphore_;
    const std::size_t count_;
  };

  Engine& engine() const { return *where_.target().engine; }
  LaneState& lane() const { return engine().LaneOrOwn(where_.target().lane); }

  // As with a push, only code that a drain waits for may still call.
  bool TakesRequests() const {
    Engine& pool = engine();
    pool.AssertHeld();
    if (!pool.lifecycle().IsClosed(lane())) return true;
    return Inside::Of(pool.identity()) &&
           pool.lifecycle().AcceptsFromInside(lane(), pool.identity().CallingThread());
  }

  void MakePermit(Request& request) {
    AddRef();
    ::new (request.result()) Semaphore::Permit(this, request.count());
  }

  // A request whose future was dropped gives its permits back at once, which calls this again. One
  // that closing is about to end is left to that.
  void Grant() {
    Engine& pool = engine();
    pool.AssertHeld();
    Reentry call(grants_, &pool.identity().CallingThread());
    if (!call.NextRound()) return;
    while (Request* const request = line_.Front()) {
      if (request->count() > free_ || is_closed_) return;
      if (pool.promises().Refusal(lane()) != Status::kOk) return;
      free_ -= request->count();
      const auto make_permit = [&] { MakePermit(*request); };
      request->Fulfil(Callback::To(make_permit));
    }
  }

  const PoolHandle where_;
  const std::size_t permits_;
  // The pool's lock guards the rest.
  std::size_t free_;
  bool is_closed_ = false;
  Tree<Request, SemaphoreState> line_;
  List<Reentry> grants_;
};

}  // namespace detail

Semaphore::Permit::~Permit() {
  if (state_ != nullptr) detail::Ref<detail::SemaphoreState>::Adopt(state_)->GiveBack(count_);
}

Semaphore::Semaphore(Where where, std::size_t permits) {
  detail::CheckAtLeastOne("permits", permits);
  state_ = new detail::SemaphoreState(where, permits);
}

Semaphore::~Semaphore() { detail::Ref<detail::SemaphoreState>::Adopt(state_)->Close(); }

Future<Semaphore::Permit> Semaphore::Acquire(std::size_t count, int priority) {
  return detail::PoolAccess::MakeFuture<Permit>(state_->Acquire(count, priority));
}

std::size_t Semaphore::Available() const { return state_->Available(); }

}  // namespace jobpool
