// Threads that wait for the same thing, oldest first.
#pragma once

#include <jobpool/status.hpp>
#include <os/mutex.hpp>

#include "base/list.hpp"

#include <optional>

namespace jobpool::detail {

// It is guarded by the lock that its threads sleep under. A thread stays listed until it leaves by
// itself, and may be on several lists with one parker.
class WaitList {
 public:
  // One thread's place in a list.
  class Entry : public Link<> {
   public:
    explicit Entry(os::Parker& parker) : parker_(parker) {}
    Entry(os::Parker& parker, WaitList& list) : parker_(parker) { Join(list); }
    ~Entry() { Leave(); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    // Each of these does nothing if it has been done already.
    void Join(WaitList& list) {
      if (list_ != nullptr) return;
      list_ = &list;
      list.entries_.PushBack(*this);
    }
    void Leave() {
      if (list_ != nullptr) list_->entries_.Remove(*this);
      list_ = nullptr;
    }

    // What the first WakeAll since it joined said, if there was one. So a state that lasts only a
    // moment, such as an idle pool, is not missed.
    std::optional<Status> outcome() const { return outcome_; }

   private:
    friend class WaitList;

    os::Parker& parker_;
    WaitList* list_ = nullptr;
    std::optional<Status> outcome_;
  };

  bool Empty() const { return entries_.Empty(); }

  // For an event that every waiter can use.
  void WakeAll(os::Mutex& mutex, Status outcome = Status::kOk) REQUIRES(mutex) {
    for (Entry* entry = entries_.Front(); entry != nullptr; entry = entries_.After(*entry)) {
      if (!entry->outcome_) entry->outcome_ = outcome;
      mutex.Wake(entry->parker_);
    }
  }

  // For something that only one waiter can take. That waiter stays first until it leaves, so more
  // calls wake nobody else. Whoever leaves must therefore call this again if anything is left.
  void WakeFirst(os::Mutex& mutex) REQUIRES(mutex) {
    if (!Empty()) mutex.Wake(entries_.Front()->parker_);
  }

 private:
  List<Entry> entries_;
};

}  // namespace jobpool::detail
