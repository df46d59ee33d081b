// Which of a batch's or a lane's jobs must end under the lock, because a thread waits for them.
#pragma once

#include "base/effects.hpp"

#include <cstdint>

namespace jobpool::detail {

// A thread that waits until all the jobs have ended need not hear of each. It awaits the one that
// is queued last, and all the rest only once that has ended. The pool's lock guards this.
class EndWatch {
 public:
  bool AwaitsAll() const { return state_ == State::kAll; }
  bool AwaitsNone() const { return state_ == State::kNone; }

  // The caller must also await that job itself.
  void AwaitLast() { state_ = State::kLast; }
  void AwaitAll(Effects& effects) {
    if (!AwaitsAll()) effects.Add(Effects::kAwaited);
    state_ = State::kAll;
  }
  void NoteEnd(bool was_awaited, bool ends_all_waits, Effects& effects) {
    if (AwaitsNone()) return;
    if (ends_all_waits) {
      state_ = State::kNone;
    } else if (was_awaited) {
      AwaitAll(effects);
    }
  }

 private:
  enum class State : std::uint8_t { kNone, kLast, kAll };

  State state_ = State::kNone;
};

}  // namespace jobpool::detail
