// The keys of one SingleFlight that are in use, and the job of each.
#pragma once

#include <jobpool/detail/receipt.hpp>
#include <jobpool/single_flight.hpp>
#include <os/annotations.hpp>
#include <os/mutex.hpp>

#include "base/list.hpp"
#include "base/ref.hpp"
#include "base/tree.hpp"
#include "engine/pinned.hpp"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace jobpool::detail {

// Its jobs may be of several pools, so it has a lock of its own. That may be taken under a pool's
// lock. No other is taken under it, and no key is copied, compared or destroyed there.
class FlightTable final : public RefCounted {
  struct Entry;

 public:
  // A call that has a job of its own for the key, and may have to wait for room for that.
  struct Caller : Link<> {
    explicit Caller(const Receipt& job) : own(job) {}

    const Receipt& own;
    // The table's lock guards these two. The first is the job of a caller that got room before it.
    Receipt given;
    bool is_listed = false;
    // If its own job became the key's: the jobs of the callers that were given it.
    std::vector<Pinned> overtaken;
  };

  // A use of one key, by a call or by a job. The last to go destroys the key.
  class Use {
   public:
    Use() = default;
    Use(Use&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
    Use& operator=(Use other) noexcept {
      std::swap(entry_, other.entry_);
      return *this;
    }
    ~Use();

    // Whether it has been moved from.
    bool IsEmpty() const { return entry_ == nullptr; }

    // Returns a new reader of the key's job, or an empty one if it has none.
    Receipt Join() const;
    // The same, but if it has none then the caller is listed, and must call Delist.
    Receipt JoinOrList(Caller& caller) const;
    // Returns the job that the caller was given meanwhile. If there is none and it `leads`, its own
    // becomes the key's job, and is given to the other callers. Only that can throw.
    Receipt Delist(Caller& caller, bool leads) const;
    // The key no longer has that job. This may drop its last reader, and so must have no lock.
    void Land(const ResultTicket& job) const;
    // As ResultTicket::LeaveUnlessLast, not counting the table's own reader. If the caller is the
    // last, the key no longer has that job, so that nobody joins one that is being cancelled.
    bool LeaveUnlessLast(ResultTicket& job) const;

   private:
    friend class FlightTable;

    explicit Use(Entry& entry) : entry_(&entry) {}

    Entry* entry_ = nullptr;
  };

  explicit FlightTable(const KeyType& type) : type_(type) {}

  // It throws std::bad_alloc, and what copying or comparing the key throws.
  Use Find(const void* key, std::size_t hash);

 private:
  // The hash, and then a number that tells apart the keys which share it.
  using Place = std::pair<std::size_t, std::uint64_t>;

  struct Entry : TreeLink<> {
    Entry(FlightTable& owner, const void* original)
        : table(owner), key(owner.type_.copy(original)) {}
    ~Entry() { table->type_.destroy(key); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    bool Precedes(const Entry& other) const { return place < other.place; }

    const Ref<FlightTable> table;
    void* const key;
    // The table's lock guards the rest.
    Place place;
    std::size_t uses = 1;
    Receipt job;
    // It is empty while there is a job.
    List<Caller> callers;
  };

  const KeyType& type_;
  os::Mutex mutex_;
  Tree<Entry> entries_ GUARDED_BY(mutex_);
  std::uint64_t added_ GUARDED_BY(mutex_) = 0;
};

}  // namespace jobpool::detail
