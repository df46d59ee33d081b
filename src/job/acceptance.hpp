// What a pool notes of a job as it accepts it.
#pragma once

#include <os/clock.hpp>

#include "job/ticket_memory.hpp"

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace jobpool::detail {

// What ContextHooks::capture returns. Destroying one may run user code.
using Context = std::shared_ptr<const void>;

// Where a job has come from, in a pool that has context hooks. Its pusher makes it, and its
// Execution frees it.
struct Origin {
  struct Free {
    void operator()(Origin* origin) const {
      const TicketMemory::Allocation memory{origin, origin->is_shelved};
      origin->~Origin();
      TicketMemory::Free(memory);
    }
  };
  using Owner = std::unique_ptr<Origin, Free>;

  // Throws std::bad_alloc.
  static Owner Make(TicketMemory& from, std::size_t shard, Context context) {
    static_assert(sizeof(Origin) <= TicketMemory::kSmall);
    const auto [memory, is_shelved] = from.AllocateSmall(shard);
    return Owner(::new (memory) Origin{std::move(context), {}, is_shelved});
  }

  Context context;
  os::Time accepted_at;
  bool is_shelved;
};

// A plain job has one word to spare. It is the job's Origin in a pool that has context hooks, and
// in any other the time, which is zero unless the pool times its jobs.
union Acceptance {
  Acceptance() : accepted_at() {}
  explicit Acceptance(os::Time time) : accepted_at(time) {}
  explicit Acceptance(Origin& from) : origin(&from) {}

  os::Time accepted_at;
  Origin* origin;
};

}  // namespace jobpool::detail
