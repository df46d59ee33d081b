// A job as the queue holds it.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <os/clock.hpp>

#include "ref.hpp"
#include "ticket.hpp"

#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

namespace jobpool::detail {

// One cache line that holds a small callable, a reference to a Ticket, or nothing. A box that holds
// a callable must be moved from or have DestroyJob called: its destructor runs no user code.
class JobBox {
 public:
  JobBox() = default;

  // The offer's type must fit inline.
  JobBox(const Offer& offer, os::Time accepted_at) : type_(offer.type), accepted_at_(accepted_at) {
    offer.construct(storage_.data(), offer.source);
  }

  explicit JobBox(Ref<Ticket> ticket) : type_(&kTicket), accepted_at_(ticket->accepted_at) {
    ::new (storage_.data()) Ticket*(ticket.Leak());
  }

  JobBox(JobBox&& other) noexcept { Take(other); }

  // Only to an empty box.
  JobBox& operator=(JobBox&& other) noexcept {
    Take(other);
    return *this;
  }

  ~JobBox() {
    if (Ticket* held = ticket()) held->DropRef();
  }

  // Null unless it holds one.
  Ticket* ticket() const {
    return type_ == &kTicket ? *std::launder(reinterpret_cast<Ticket* const*>(storage_.data()))
                             : nullptr;
  }

  const JobType& type() const { return type_ == &kTicket ? ticket()->type : *type_; }
  void* job() { return type_ == &kTicket ? ticket()->job() : storage_.data(); }
  os::Time accepted_at() const { return accepted_at_; }
  void set_accepted_at(os::Time time) { accepted_at_ = time; }

  // Never under the lock.
  void DestroyJob() {
    if (const auto destroy = type().destroy) destroy(job());
  }

 private:
  static constexpr JobType kTicket{};

  void Take(JobBox& other) noexcept {
    type_ = std::exchange(other.type_, nullptr);
    accepted_at_ = other.accepted_at_;
    if (type_ == nullptr) return;
    if (type_->relocate != nullptr) {
      type_->relocate(storage_.data(), other.storage_.data());
    } else {
      std::memcpy(storage_.data(), other.storage_.data(), kInlineJobSize);
    }
  }

  alignas(kInlineJobAlignment) std::array<std::byte, kInlineJobSize> storage_;
  const JobType* type_ = nullptr;
  os::Time accepted_at_{};
};

static_assert(sizeof(JobBox) <= 64);

}  // namespace jobpool::detail
