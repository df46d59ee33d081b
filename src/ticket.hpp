// A job that lives in a node of its own: one that can be cancelled, expire, be run by its waiter or
// keep a result, or that does not fit in a JobBox.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/status.hpp>
#include <os/clock.hpp>
#include <os/prefetch.hpp>
#include <os/stop.hpp>

#include "ref.hpp"

#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

namespace jobpool::detail {

struct Core;

// Tickets that are cancelled together.
struct TicketGroup {
  os::StopSource stop = os::StopSource::Make();  // Fires its running jobs' tokens.
  std::optional<os::StopCallback> on_stop;       // On the caller's own token.
  bool cancelled = false;                        // Guarded by the pool's lock.
};

// What few tickets have, kept apart so that the rest stay small.
struct Controls {
  os::Time start_by = os::kNever;
  os::StopSource stop;                      // The job's own token, if it takes one.
  std::optional<os::StopCallback> on_stop;  // On PushOptions::stop, until the job is destroyed.
};

// The job and its result follow the ticket in one allocation. Destroying a ticket runs no user
// code, so its last reference may go under the lock.
//
// Futures and batches derive from it. Their hooks are called under the lock unless they say not.
class Ticket : public RefCounted {
 public:
  // A ticket is claimed once, under the lock, by whoever will run or drop its job.
  enum class Stage : std::uint8_t { kOffered, kQueued, kClaimed, kEnded };

  // With room for a job of `type`, which is not yet made.
  template <std::derived_from<Ticket> T, class... Args>
  static Ref<T> Make(Core& core, const JobType& type, Args&&... args) {
    void* memory = ::operator new(sizeof(T) + Trailing(type));
    auto made = Ref<T>::Adopt(::new (memory) T(core, type, std::forward<Args>(args)...));
    made->header_size_ = std::uint8_t{sizeof(T)};
    if (type.takes_token) made->MakeControls().stop = os::StopSource::Make();
    return made;
  }

  Ticket(Core& pool, const JobType& job_type) noexcept : core(pool), type(job_type) {}

  // NOLINTNEXTLINE(misc-new-delete-overloads): it frees what Make allocates, whatever the size.
  static void operator delete(void* memory) { ::operator delete(memory); }

  // Starts to fetch it from the CPU that wrote it.
  void Prefetch() const {
    for (std::size_t line = 0; line < 4; ++line) {
      os::PrefetchToWrite(reinterpret_cast<const char*>(this) + 64 * line);
    }
  }

  void* job() { return AlignUp(reinterpret_cast<std::byte*>(this) + header_size_, type.alignment); }
  void* result() {
    return AlignUp(static_cast<std::byte*>(job()) + type.size, type.result_alignment);
  }

  // Only before it is offered.
  Controls& MakeControls();
  // Null unless the job takes a token.
  const os::StopSource* stop() const { return type.takes_token ? &controls_->stop : nullptr; }
  // Without the lock: stops listening to PushOptions::stop.
  void Unlink() {
    if (controls_ != nullptr) controls_->on_stop.reset();
  }

  // Under the lock.
  bool Cancelled() const { return cancelled || (group != nullptr && group->cancelled); }
  // Without it, just before the job starts: why it must not, or kOk. A caller's token may have
  // fired though its callback has yet to run.
  Status LastCheck() const;

  // Why its push must be refused whatever room there is, or kOk.
  virtual Status Refusal() const { return cancelled ? Status::kCancelled : Status::kOk; }
  virtual void OnQueued() {}
  virtual void OnClaimed() {}
  // Without the lock, once the job is destroyed. Returns `error` if nobody will read it.
  virtual std::exception_ptr Deliver(Status /*status*/, std::exception_ptr error) { return error; }
  // The job is counted, and waiters may be told. Returns whether FollowUp must be called.
  virtual bool OnEnded(Status /*status*/) { return false; }
  // Without the lock, before the job's slot is freed.
  virtual void FollowUp() {}

  Stage stage = Stage::kOffered;  // Guarded by the pool's lock, as are the next two.
  bool cancelled = false;
  bool runs = false;  // It was claimed to be run and not dropped; once ended, it did run.

 private:
  std::uint8_t header_size_ = 0;  // Here, where it takes no space.

 public:
  Core& core;
  const JobType& type;
  TicketGroup* group = nullptr;
  os::Time accepted_at{};

 private:
  static void* AlignUp(std::byte* address, std::size_t alignment) {
    return address + (-reinterpret_cast<std::uintptr_t>(address) & (alignment - 1));
  }
  // The job, its result, and the most padding that they can need.
  static std::size_t Trailing(const JobType& type);

  std::unique_ptr<Controls> controls_;
};

}  // namespace jobpool::detail
