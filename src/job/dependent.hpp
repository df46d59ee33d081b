// What waits for a future to be ready, other than a thread.
#pragma once

#include "job/ticket.hpp"

#include <utility>

namespace jobpool::detail {

class Fanout;

// A continuation, a WhenAll or WhenAny, or a coroutine. A future has at most one, so when one
// future makes the next ready, and so on, they form a line. Only a Fanout makes that branch.
class Dependent {
 public:
  // Called once, under the lock of the input's pool. Unless it returns kNone, Proceed comes next,
  // and the dependent must last until then.
  virtual FollowUpKind OnInputEnded(Ticket& input) = 0;
  // Called with no lock. If it makes another future ready, it returns that one's dependent, if that
  // needs a Proceed too.
  virtual Dependent* Proceed() = 0;

  // The ticket that waits, or null for a coroutine that is no job's Task.
  virtual Ticket* WaitingTicket() = 0;

  // These three may come just before Proceed, on the same thread.
  virtual Fanout* AsFanout() { return nullptr; }
  // Whether Proceed would call more of the user's than constructors, destructors and on_error.
  virtual bool CallsBack() const { return false; }
  // A coroutine pushes a job that will call its Proceed. Returns whether there is one.
  virtual bool TryProceedInJob() noexcept { return false; }

  static void ProceedAll(Dependent* next);

 protected:
  ~Dependent() = default;
};

// A dependent that stands for several.
class Fanout : public Dependent {
 public:
  // Gives each of them once, in place of Proceed. When it gives null, it is gone.
  virtual Dependent* Next() = 0;

 protected:
  ~Fanout() = default;

 private:
  friend class DependentWalk;

  Dependent* Proceed() final { return nullptr; }
  Fanout* AsFanout() final { return this; }

  Fanout* outer_ = nullptr;
};

// Tells all that follow from one future's end, in a loop and on constant stack.
class DependentWalk {
 public:
  enum class Thread {
    kOfJob,    // It has just ended a job, whose coroutine may go on here.
    kOther,    // It is not meant for running coroutines.
    kGuarded,  // Besides, it may hold a mutex of the user's, and so must not call back.
  };

  explicit DependentWalk(Dependent* first = nullptr) : next_(first) {}

  // Returns false if it has stopped short, for another thread to go on. If a coroutine throws, so
  // does this, once the rest have been told.
  bool Run(Thread thread) {
    while (FindNext()) {
      // A coroutine may run for long, and would keep a shared future's other readers waiting.
      if ((thread != Thread::kOfJob || fanout_ != nullptr) && next_->TryProceedInJob()) {
        next_ = nullptr;
      } else if (thread == Thread::kGuarded && next_->CallsBack()) {
        return false;
      } else {
        Step(thread);
      }
    }
    return true;
  }

 private:
  bool FindNext() {
    for (;;) {
      if (next_ != nullptr) {
        Fanout* const fanout = next_->AsFanout();
        if (fanout == nullptr) return true;
        fanout->outer_ = std::exchange(fanout_, fanout);
      }
      if (fanout_ == nullptr) return false;
      Fanout* const outer = fanout_->outer_;
      next_ = fanout_->Next();
      if (next_ == nullptr) fanout_ = outer;
    }
  }

  void Step(Thread thread) {
    try {
      next_ = std::exchange(next_, nullptr)->Proceed();
    } catch (...) {
      Run(thread);
      throw;
    }
  }

  Dependent* next_;
  // The innermost one that has yet to give null.
  Fanout* fanout_ = nullptr;
};

inline void Dependent::ProceedAll(Dependent* next) {
  DependentWalk(next).Run(DependentWalk::Thread::kOfJob);
}

}  // namespace jobpool::detail
