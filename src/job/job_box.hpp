// A plain job: a small callable that is stored in place, with no allocation of its own.
#pragma once

#include <jobpool/detail/offer.hpp>

#include "job/acceptance.hpp"

#include <array>
#include <cstddef>
#include <cstring>

namespace jobpool::detail {

// One cache line that holds a job, or nothing. Its destructor runs no user code, so a box that
// holds a job must be moved from, or have DestroyJob called.
class JobBox {
 public:
  JobBox() = default;

  // Takes the job from its caller. The offer's type must fit inline.
  JobBox(const Offer& offer, Acceptance acceptance) { Emplace(offer, acceptance); }
  // The same, into a box that is empty.
  void Emplace(const Offer& offer, Acceptance acceptance) {
    type_ = offer.type;
    acceptance_ = acceptance;
    offer.construct(storage_.data(), offer.source);
  }

  JobBox(JobBox&& other) noexcept { Take(other); }

  // The box that is assigned to must be empty.
  JobBox& operator=(JobBox&& other) noexcept {
    Take(other);
    return *this;
  }

  // Moves the job at `from` into this box, which must be empty, and destroys what that leaves.
  void Adopt(const JobType& type, void* from, Acceptance acceptance) noexcept {
    type_ = &type;
    acceptance_ = acceptance;
    Relocate(storage_.data(), from);
  }

  const JobType& type() const { return *type_; }
  void* job() { return storage_.data(); }
  Acceptance acceptance() const { return acceptance_; }

  // An offer to move the job out of this box, and to destroy what that leaves behind.
  Offer Reoffer() {
    const auto move = [](void* to, void* box) { static_cast<JobBox*>(box)->MoveJobTo(to); };
    return {type_, move, this, true};
  }

  // This runs user code, and so is never called under the lock.
  void DestroyJob() {
    if (type_->destroy != nullptr) type_->destroy(job());
  }

 private:
  void Relocate(void* to, void* from) const noexcept {
    if (type_->relocate != nullptr) {
      type_->relocate(to, from);
    } else {
      std::memcpy(to, from, kInlineJobSize);
    }
  }

  void MoveJobTo(void* to) noexcept {
    Relocate(to, storage_.data());
    type_ = nullptr;
  }

  void Take(JobBox& other) noexcept {
    type_ = other.type_;
    acceptance_ = other.acceptance_;
    if (type_ != nullptr) other.MoveJobTo(storage_.data());
  }

  alignas(kInlineJobAlignment) std::array<std::byte, kInlineJobSize> storage_;
  const JobType* type_ = nullptr;
  Acceptance acceptance_{};
};

static_assert(sizeof(JobBox) <= 64);

}  // namespace jobpool::detail
