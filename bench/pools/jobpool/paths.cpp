// The common paths of a job, for callgrind to count. The size is the number of rounds.
#include <jobpool/jobpool.hpp>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "counting.hpp"

namespace bench::counting {
namespace {

// A round fits in a queue of the default capacity.
constexpr std::size_t kRound = 1000;
constexpr std::size_t kQueue = 1024;
// Jobs that push more do not: as in the load "spawning", most of them are accepted past the bound.
constexpr std::size_t kSpawned = 10'000;

void PushBacklog(HeldPool& held) {
  for (std::size_t job = 0; job < kRound; ++job) held.pool().Push(held.Job());
  held.Run(kRound);
}

// The jobs of a round, numbered from 1, form a binary tree.
struct Spawner {
  HeldPool* held;
  std::size_t number;

  void operator()() const {
    if (2 * number <= kSpawned) held->pool().Push(Spawner{held, 2 * number});
    if (2 * number < kSpawned) held->pool().Push(Spawner{held, 2 * number + 1});
    held->Done();
  }
};

void PushInside(HeldPool& held) {
  held.pool().Push(Spawner{&held, 1});
  held.Run(kSpawned);
}

jobpool::Future<std::size_t> SubmitOne(HeldPool& held) {
  return held.pool().Submit([&held] {
    held.Done();
    return std::size_t{1};
  });
}

void SubmitLater(HeldPool& held) {
  std::vector<jobpool::Future<std::size_t>> futures;
  futures.reserve(kRound);
  for (std::size_t job = 0; job < kRound; ++job) futures.push_back(SubmitOne(held));
  held.Run(kRound);
  std::size_t sum = 0;
  for (auto& future : futures) sum += future.Get();
  Check(sum == kRound, "the sum of the results");
}

void SubmitInside(HeldPool& held) {
  held.pool().Push([&held] {
    std::size_t sum = 0;
    for (std::size_t job = 0; job < kRound; ++job) sum += SubmitOne(held).Get();
    Check(sum == kRound, "the sum of the results");
  });
  held.Run(kRound);
}

void Keyed(HeldPool& held) {
  constexpr std::size_t kKeys = 100;
  for (std::size_t job = 0; job < kRound; ++job) held.pool().Push(held.Job(), {.key = job % kKeys});
  held.Run(kRound);
}

// A tree again. As in the load "nested", every job has a batch, and a leaf's is empty.
struct Nester {
  HeldPool* held;
  std::size_t number;

  void operator()() const {
    jobpool::Batch<> batch(held->pool());
    if (2 * number <= kRound) batch.Queue(Nester{held, 2 * number});
    if (2 * number < kRound) batch.Queue(Nester{held, 2 * number + 1});
    batch.WaitAll();
    held->Done();
  }
};

void NestedBatch(HeldPool& held) {
  held.pool().Push(Nester{&held, 1});
  held.Run(kRound);
}

jobpool::Options Plain() { return {.workers = 1, .queue_capacity = kQueue}; }

// A revision that lacks this header has no contexts either.
#if __has_include(<jobpool/testing.hpp>)
thread_local std::shared_ptr<const void> context;

// The driver tells callgrind to leave out these two.
[[gnu::noinline]] std::shared_ptr<const void> UncountedCapture() { return context; }
[[gnu::noinline]] void UncountedInstall(std::shared_ptr<const void> next) {
  context = std::move(next);
}

jobpool::Options WithContext() {
  context = std::make_shared<int>();
  jobpool::Options options = Plain();
  options.context = {.capture = UncountedCapture, .install = UncountedInstall};
  return options;
}
#else
jobpool::Options WithContext() { std::abort(); }
#endif

template <void (*kPath)(HeldPool&), std::size_t kJobs = kRound, auto kOptions = Plain>
std::size_t CountRounds(std::size_t rounds) {
  constexpr int kWarmUpRounds = 3;
  HeldPool held(kOptions());
  for (int round = 0; round < kWarmUpRounds; ++round) kPath(held);
  Count([&] {
    for (std::size_t round = 0; round < rounds; ++round) kPath(held);
  });
  return rounds * kJobs;
}

}  // namespace
}  // namespace bench::counting

int main(int argc, char** argv) {
  namespace c = bench::counting;
  return c::RunLoad(argc, argv,
                    {{"push-backlog", c::CountRounds<c::PushBacklog>},
                     {"push-inside", c::CountRounds<c::PushInside, c::kSpawned>},
                     {"submit-later", c::CountRounds<c::SubmitLater>},
                     {"submit-inside", c::CountRounds<c::SubmitInside>},
                     {"push-context", c::CountRounds<c::PushBacklog, c::kRound, c::WithContext>},
                     {"submit-context", c::CountRounds<c::SubmitLater, c::kRound, c::WithContext>},
                     {"keyed", c::CountRounds<c::Keyed>},
                     {"nested-batch", c::CountRounds<c::NestedBatch>}});
}
