#include "queue/key_table.hpp"

#include <os/compiler.hpp>

#include <bit>
#include <new>
#include <utility>

namespace jobpool::detail {

Key*& KeyTable::Bucket(std::size_t index) {
  if (index < kInlineBuckets) return first_[index];
  return pages_[(index - kInlineBuckets) / kPageSize][(index - kInlineBuckets) % kPageSize];
}

// A key whose bucket does not exist yet is in the one that will be split to make it.
Key*& KeyTable::BucketOf(std::uint64_t value) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
  const auto hash = static_cast<std::size_t>((value ^ value >> 32) * kOdd >> 32);
  const std::size_t half = std::bit_floor(buckets_);
  const std::size_t index = hash & (2 * half - 1);
  return Bucket(index < buckets_ ? index : index - half);
}

Key*& KeyTable::Find(std::uint64_t value) {
  Key** link = &BucketOf(value);
  while (*link != nullptr && (*link)->value != value) link = &(*link)->next_in_bucket;
  return *link;
}

Ticket* KeyTable::HeadOf(std::uint64_t value) const {
  const Key* const key = const_cast<KeyTable*>(this)->Find(value);
  return key != nullptr ? key->head : nullptr;
}

std::size_t KeyTable::JobsOf(std::uint64_t value) const {
  const Key* const key = const_cast<KeyTable*>(this)->Find(value);
  return key != nullptr ? key->jobs : 0;
}

void KeyTable::Reinsert(Key* keys) {
  while (Key* const key = keys) {
    keys = std::exchange(key->next_in_bucket, nullptr);
    Find(key->value) = key;
  }
}

// With no memory the chains only grow longer.
JOBPOOL_NOINLINE bool KeyTable::AddBucket() noexcept {
  try {
    if (buckets_ == kInlineBuckets + pages_.size() * kPageSize) {
      pages_.push_back(std::make_unique<Key*[]>(kPageSize));
    }
  } catch (const std::bad_alloc&) {
    return false;
  }
  Key* const split = std::exchange(Bucket(buckets_ - std::bit_floor(buckets_)), nullptr);
  ++buckets_;
  Reinsert(split);
  return true;
}

JOBPOOL_NOINLINE void KeyTable::RemoveBucket() {
  Reinsert(std::exchange(Bucket(--buckets_), nullptr));
  if (buckets_ + kPageSize == kInlineBuckets + pages_.size() * kPageSize) pages_.pop_back();
  if (pages_.empty()) pages_ = decltype(pages_)();
}

JOBPOOL_FLATTEN bool KeyTable::Join(Ticket& ticket, std::uint64_t value,
                                    SpareKeys& spare) noexcept {
  while (2 * keys_ > buckets_ && AddBucket()) {
  }
  Key*& key = Find(value);
  if (key != nullptr) {
    key->behind.PushBack(ticket);
    ++key->jobs;
  } else {
    key = spare.Take();
    *key = {value, &ticket};
    ++keys_;
  }
  ticket.conditions()->key() = key;
  return key->head == &ticket;
}

JOBPOOL_FLATTEN Ticket* KeyTable::Leave(Ticket& ticket, SpareKeys& spare) {
  Key& key = *std::exchange(ticket.conditions()->key(), nullptr);
  --key.jobs;
  if (key.head != &ticket) {
    key.behind.Remove(ticket);
    return nullptr;
  }
  key.head = key.behind.PopFront();
  if (key.head != nullptr) return key.head;
  Find(key.value) = key.next_in_bucket;
  spare.Give(&key);
  --keys_;
  while (buckets_ > kInlineBuckets && buckets_ > kMostBucketsPerKey * keys_) RemoveBucket();
  return nullptr;
}

}  // namespace jobpool::detail
