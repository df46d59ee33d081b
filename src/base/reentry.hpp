// Turns a call that would recurse through user code into one more round of the outer call.
#pragma once

#include "base/list.hpp"

#include <utility>

namespace jobpool::detail {

// One thread's call of a loop that lets go of a lock for each step. It lives under that lock.
class Reentry : public Link<> {
 public:
  // `thread` and `subject` are only compared.
  Reentry(List<Reentry>& calls, const void* thread, const void* subject = nullptr)
      : calls_(calls), thread_(thread), subject_(subject) {
    for (Reentry* call = calls.Front(); call != nullptr; call = List<Reentry>::After(*call)) {
      if (call->thread_ != thread || call->subject_ != subject) continue;
      call->is_wanted_ = true;
      is_wanted_ = false;
    }
    calls.PushBack(*this);
  }
  ~Reentry() { calls_.Remove(*this); }
  Reentry(const Reentry&) = delete;
  Reentry& operator=(const Reentry&) = delete;

  // Whether to do a round. For a nested call it is never so. For the outermost it is so at first,
  // and again after each nested one.
  bool NextRound() { return std::exchange(is_wanted_, false); }

 private:
  List<Reentry>& calls_;
  const void* const thread_;
  const void* const subject_;
  bool is_wanted_ = true;
};

}  // namespace jobpool::detail
