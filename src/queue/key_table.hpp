// The keys that one lane's jobs are using (P14).
#pragma once

#include <os/prefetch.hpp>

#include "base/list.hpp"
#include "job/ticket.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace jobpool::detail {

struct Key {
  std::uint64_t value = 0;
  // The oldest job with the key that has not ended. It alone may start.
  Ticket* head = nullptr;
  // The later ones, in the order accepted.
  List<Ticket> behind{};
  Key* next_in_bucket = nullptr;
  // The head and those behind it.
  std::size_t jobs = 1;
};

// Starts to fetch a key, or does nothing for null. It is not aligned, and so may span two lines.
inline void PrefetchKey(const Key* key) {
  const auto* const first_byte = reinterpret_cast<const char*>(key);
  if (first_byte == nullptr) return;
  os::PrefetchToWrite(first_byte);
  os::PrefetchToWrite(first_byte + sizeof(Key) - 1);
}

// The memory of a few keys that have no job any more, for the next ones of any lane.
class SpareKeys {
 public:
  SpareKeys() = default;
  ~SpareKeys() {
    while (count_ != 0) delete Take();
  }
  SpareKeys(const SpareKeys&) = delete;
  SpareKeys& operator=(const SpareKeys&) = delete;

  // Makes sure of `count` keys, beyond those that are promised. These two throw std::bad_alloc.
  void Reserve(std::size_t count) {
    while (count_ < promised_ + count) Push(new Key);
  }
  void Promise(std::size_t count) {
    Reserve(count);
    promised_ += count;
  }
  void Unpromise(std::size_t count) {
    promised_ -= count;
    for (; count != 0 && count_ > kMost + promised_; --count) delete Take();
  }

  // It must have been reserved or promised.
  Key* Take() {
    --count_;
    PrefetchKey(first_->next_in_bucket);
    return std::exchange(first_, first_->next_in_bucket);
  }
  void Give(Key* key) {
    if (count_ >= kMost + promised_) return delete key;
    Push(key);
  }

 private:
  static constexpr std::size_t kMost = 512;

  void Push(Key* key) {
    key->next_in_bucket = std::exchange(first_, key);
    ++count_;
  }

  Key* first_ = nullptr;
  std::size_t count_ = 0;
  std::size_t promised_ = 0;
};

// A key is in the table only while it has a job. It is guarded by the pool's lock.
//
// std::unordered_map moves all its elements in one step when it grows, which would keep the lock
// for a fifth of a second at a million keys. So this uses linear hashing, which adds or removes one
// bucket at a time.
class KeyTable {
 public:
  // The job that holds the key, or null.
  Ticket* HeadOf(std::uint64_t value) const;
  std::size_t JobsOf(std::uint64_t value) const;

  // Puts the job last in its key's line, and returns whether it holds the key. It may take one key
  // from `spare`.
  bool Join(Ticket& ticket, std::uint64_t value, SpareKeys& spare) noexcept;
  // Starts to fetch what that will write. Each `depth`, from 0 to 2, follows the one before.
  void PrefetchToJoin(std::uint64_t value, int depth) {
    Key*& bucket = BucketOf(value);
    if (depth == 0) return os::PrefetchToWrite(&bucket);
    if (bucket == nullptr) return;
    if (depth == 1) return PrefetchKey(bucket);
    if (bucket->value != value) return PrefetchKey(bucket->next_in_bucket);
    os::PrefetchToWrite(bucket->behind.Back());
  }
  // Takes the job out of its key's line. Returns the job that thereby comes to hold it, or null.
  Ticket* Leave(Ticket& ticket, SpareKeys& spare);
  // Starts to fetch what Leave will write, when the job that holds the key leaves it.
  void PrefetchToLeave(const Key& key) {
    const Ticket* const next = key.behind.Front();
    next != nullptr ? PrefetchTicket(reinterpret_cast<const Conditions*>(next) - 1)
                    : os::PrefetchToWrite(&BucketOf(key.value));
  }
  // The job that is just ahead of one that does not hold its key.
  static Ticket& Before(const Ticket& ticket) {
    const Key& key = *ticket.conditions()->key();
    Ticket* const before = key.behind.Before(ticket);
    return before != nullptr ? *before : *key.head;
  }

 private:
  static constexpr std::size_t kInlineBuckets = 4;
  static constexpr std::size_t kPageSize = 256;
  // The table shrinks only once it is this sparse, because a backlog often ebbs and comes back.
  static constexpr std::size_t kMostBucketsPerKey = 64;

  Key*& Bucket(std::size_t index);
  Key*& BucketOf(std::uint64_t value);
  // The link that points to the key, or else the null one at the end of its bucket.
  Key*& Find(std::uint64_t value);
  bool AddBucket() noexcept;
  void RemoveBucket();
  void Reinsert(Key* keys);

  std::size_t keys_ = 0;
  std::size_t buckets_ = kInlineBuckets;
  std::array<Key*, kInlineBuckets> first_{};
  std::vector<std::unique_ptr<Key*[]>> pages_;
};

}  // namespace jobpool::detail
