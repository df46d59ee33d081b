// Jobs that count what becomes of them, without allocating.
#pragma once

#include <doctest/doctest.h>

#include <atomic>
#include <cstdint>
#include <jobpool/jobpool.hpp>
#include <stop_token>
#include <utility>

namespace jobpool::test {

struct Tally {
  std::uint64_t accepted = 0;
  std::atomic<std::uint64_t> ran{0};
  std::atomic<std::uint64_t> without_thread{0};

  void CheckNothingLost() const { CHECK(ran + without_thread == accepted); }
};

class TalliedJob {
 public:
  explicit TalliedJob(Tally& tally) : tally_(&tally) {}
  TalliedJob(TalliedJob&& other) noexcept : tally_(std::exchange(other.tally_, nullptr)) {}

  bool Untouched() const { return tally_ != nullptr; }
  void operator()() const { ++tally_->ran; }
  void OnDropped(Status reason) noexcept {
    if (reason == Status::kNoThread) ++tally_->without_thread;
  }

 private:
  Tally* tally_;
};

struct StoppableJob : TalliedJob {
  using TalliedJob::TalliedJob;
  void operator()(const std::stop_token&) const { TalliedJob::operator()(); }
};

}  // namespace jobpool::test
