// References to one object that many threads take and drop at once.
#pragma once

#include <os/atomic.hpp>
#include <os/cache_line.hpp>

#include "base/ref.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

namespace jobpool::detail {

// Each shard has a count on a cache line of its own, and one reference to the object while that is
// not zero. A reference must be dropped in the shard in which it was taken. This must be a part of
// the object.
class ShardedRefs {
 public:
  ShardedRefs(RefCounted& object, std::size_t shards)
      : object_(object), shards_(shards), counts_(std::make_unique<Count[]>(shards)) {}

  // The caller must have another reference meanwhile.
  void Add(std::size_t shard) {
    if (counts_[shard].value.Add<os::kRelaxed>(1) == 0) object_.AddRef();
  }
  void Drop(std::size_t shard) {
    RefCounted& object = object_;
    if (counts_[shard].value.Subtract(1) == 1) object.DropRef();
  }

  // Between these two no shard falls to zero, so the object's own count is left alone. The caller
  // must have another reference meanwhile.
  void AddToEach() {
    for (std::size_t shard = 0; shard < shards_; ++shard) Add(shard);
  }
  void DropFromEach() {
    for (std::size_t shard = 0; shard < shards_; ++shard) Drop(shard);
  }

 private:
  struct alignas(os::kCacheLine) Count {
    os::Atomic<std::uint32_t> value;
  };

  RefCounted& object_;
  const std::size_t shards_;
  const std::unique_ptr<Count[]> counts_;
};

}  // namespace jobpool::detail
