// One job's place in the lineup, and the word by which a worker and the lock agree on its fate.
#pragma once

#include <os/atomic.hpp>
#include <os/clock.hpp>
#include <os/prefetch.hpp>

#include "job/ticket.hpp"
#include "queue/front_ring.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>

namespace jobpool::detail {

// The word holds the entry's number, so a thread that comes late to an entry that has been used
// again changes nothing. Each method is one transition:
//
//   Fill ──► Draw ───────────────► End         The lock does the rest when it next catches up.
//    │        └──► Unblock ──┘ └─► Recall      The worker ends the job under the lock instead.
//    └──► Revoke                               The job stays in its queue.
//
// A job that is behind another of its key starts out *blocked*. A worker that draws it then passes
// it by, and whoever ends the job before it unblocks it and runs it.
class LineupEntry {
 public:
  enum Flag : std::uint64_t {
    kPlain = 1U << 0U,  // The job is in a cell of the front ring, and has no ticket.
    kTimed = 1U << 1U,  // Its lane is to be charged for its time.
    kBlocked = 1U << 2U,
    kDrawn = 1U << 3U,  // No worker will come to draw it any more, so it may be filled again.
    kEnded = 1U << 4U,
    kRecalled = 1U << 5U,
    kRevoked = 1U << 6U,
  };

  class State {
   public:
    static constexpr unsigned kFlagBits = 7;
    static constexpr unsigned kValueBits = 18;
    static constexpr std::uint64_t kMostValue = (1U << kValueBits) - 1;

    State() = default;
    State(std::uint64_t number, std::uint64_t flags)
        : word_(number << (kFlagBits + kValueBits) | flags) {}

    bool Has(std::uint64_t any_of) const { return (word_ & any_of) != 0; }
    // Only the low 39 bits are kept.
    std::uint64_t number() const { return word_ >> (kFlagBits + kValueBits); }
    bool IsNumber(std::uint64_t other) const { return State(other, 0).number() == number(); }
    // How many entries later the next job of its key is, or 0.
    std::uint64_t successor() const { return Value(); }
    // Once it has ended, the same bits say how long it took.
    os::Duration took() const { return os::Duration(Value()); }

   private:
    friend class LineupEntry;

    explicit State(std::uint64_t word) : word_(word) {}
    std::uint64_t Value() const { return word_ >> kFlagBits & kMostValue; }
    std::uint64_t WithValue(std::uint64_t value) const {
      return (word_ & ~(kMostValue << kFlagBits)) | value << kFlagBits;
    }

    std::uint64_t word_ = kDrawn;
  };

  // A job that a worker must run.
  struct Claim {
    Ticket* ticket() const { return state.Has(kPlain) ? nullptr : static_cast<Ticket*>(job); }
    FrontRing::Cell& cell() const { return *static_cast<FrontRing::Cell*>(job); }

    LineupEntry* entry = nullptr;
    State state;
    void* job = nullptr;
  };

  static constexpr os::Duration kLongestTimed{State::kMostValue};

  // --- A worker's transitions ---

  // For the worker to which the lease has given this entry. Returns whether the job is its own.
  bool Draw(Claim& claim) {
    os::PrefetchToWrite(this);
    claim.job = job_.LoadRelaxed();
    claim.state = State(word_.Add(kDrawn) + kDrawn);
    claim.entry = this;
    return !claim.state.Has(kBlocked | kRevoked);
  }

  // Says that the job has succeeded and is gone. After that the worker must not touch its ticket.
  // Returns false if it was recalled. Otherwise the claim's state names its successor.
  bool End(Claim& claim, os::Duration took) {
    for (State state = claim.state; !state.Has(kRecalled);) {
      const std::uint64_t ended =
          state.WithValue(static_cast<std::uint64_t>(took.count())) | kEnded;
      if (word_.CompareExchange(state.word_, ended)) return true;
      if (state.Has(kRecalled) || state.number() != claim.state.number()) break;
      claim.state = state;
    }
    return false;
  }

  // For the worker that has ended the job before. Returns whether this one has been passed by, and
  // so is now that worker's.
  bool Unblock(std::uint64_t number, Claim& claim) {
    os::PrefetchToWrite(this);
    State state(word_.LoadRelaxed());
    claim.job = job_.LoadRelaxed();
    do {
      if (!state.IsNumber(number) || state.Has(kRevoked)) return false;
    } while (!word_.CompareExchange(state.word_, state.word_ & ~kBlocked));
    claim.state = State(state.word_ & ~kBlocked);
    claim.entry = this;
    return state.Has(kDrawn);
  }

  // --- The lock's transitions ---

  State Read() const { return State(word_.Load()); }
  bool SeemsEnded() const { return State(word_.LoadRelaxed()).Has(kEnded); }

  // The lease, or else Link, carries these to the workers.
  void Fill(State state, void* job) {
    job_.Store<os::kRelaxed>(job);
    word_.Store<os::kRelaxed>(state.word_);
  }

  // Names the next job of its key, which must be filled as blocked. Returns false if this one has
  // ended already.
  bool Link(std::uint64_t distance) {
    State state = Read();
    while (!state.Has(kEnded)) {
      if (word_.CompareExchange(state.word_, state.WithValue(distance))) return true;
    }
    return false;
  }

  // Returns false if it has ended already.
  bool Recall() {
    return SetUnless(kRecalled, [](State state) { return state.Has(kEnded); });
  }
  // This is for one that the lock has not seen to be drawn. Returns false if it has been.
  bool Revoke() {
    return SetUnless(kRevoked, [](State state) { return state.Has(kDrawn); });
  }
  // This is for one that is drawn. Returns false if it has been unblocked.
  bool RevokeIfBlocked() {
    return SetUnless(kRevoked, [](State state) { return !state.Has(kBlocked); });
  }
  // This is for one that nobody can draw any more.
  void Discard() { word_.Store<os::kRelaxed>(kUnused); }

 private:
  // No transition takes this for the entry that it was given, whatever that one's number.
  static constexpr std::uint64_t kUnused = kDrawn | kRecalled | kRevoked;

  // If it is too late, the Replay that follows must see the draw, and so this acquires.
  template <std::predicate<State> Predicate>
  bool SetUnless(Flag flag, Predicate is_too_late) {
    State state = Read();
    while (!is_too_late(state)) {
      if (word_.CompareExchange<os::kAcquire>(state.word_, state.word_ | flag)) return true;
    }
    return false;
  }

  os::Atomic<std::uint64_t> word_{kUnused};
  os::Atomic<void*> job_;
};

}  // namespace jobpool::detail
