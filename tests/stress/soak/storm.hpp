// Every feature at once, on a pool that is meanwhile tuned, paused, cancelled, released and
// rebooted. Any job may be refused or dropped, but none may be lost, run twice or give a wrong
// result.
#pragma once

#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>

#include "stress/dice.hpp"
#include "stress/expect.hpp"
#include "stress/soak/books.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

namespace jobpool::test {

// What the pool that is upset must be made with.
inline constexpr std::size_t kStormCost = 150;
inline thread_local std::shared_ptr<const void> storm_context;
inline ContextHooks StormContextHooks() {
  return {[] { return storm_context; },
          [](std::shared_ptr<const void> next) { storm_context = std::move(next); }};
}

// Upsets the pool until it is stopped, and leaves it open.
inline void Storm(Pool& pool, Dice dice, const std::stop_token& stop) {
  const auto linger = [&](std::size_t most_microseconds) {
    std::this_thread::sleep_for(std::chrono::microseconds(dice.Below(most_microseconds)));
  };
  while (!stop.stop_requested()) {
    linger(20'000);
    pool.Tune(1 + dice.Below(8));
    if (dice.OneIn(2)) pool.Pause();
    linger(1'000);
    if (dice.OneIn(8)) pool.Clear();
    if (dice.OneIn(8)) pool.Cancel();
    if (dice.OneIn(8)) EXPECT(pool.Release() == Status::kOk);
    pool.Resume();
    pool.Reboot();
  }
}

class StormProducer {
 public:
  StormProducer(Pool& pool, Books& books, std::uint64_t seed)
      : pool_(pool), books_(books), dice_(seed) {}

  void Run(const std::stop_token& stop) {
    static constexpr std::array kBursts = {
        &StormProducer::Plain,    &StormProducer::Keyed,   &StormProducer::Delayed,
        &StormProducer::Retried,  &StormProducer::Ticking, &StormProducer::Forked,
        &StormProducer::Chained,  &StormProducer::Awaited, &StormProducer::Streamed,
        &StormProducer::Promised, &StormProducer::Shared,  &StormProducer::Permitted,
        &StormProducer::Branched, &StormProducer::Graphed, &StormProducer::Costly,
        &StormProducer::Traced};
    while (!stop.stop_requested()) {
      Lane lane(pool_, {.workers = 1 + dice_.Below(4),
                        .queue_capacity = dice_.Pick<std::size_t>({0, 8, 1024}),
                        .priority = static_cast<int>(dice_.Below(2)),
                        .cost_capacity = dice_.Pick({kLaneCost, kUnlimited}),
                        .max_per_key = dice_.Pick<std::size_t>({4, kUnlimited}),
                        .target_wait = Microseconds(dice_.Pick({0, 0, 0, 100})),
                        .local_priorities = dice_.OneIn(2)});
      if (dice_.OneIn(8)) lane.SetRate({.per_second = 100'000});
      queue_ = dice_.OneIn(3) ? &pool_.JobQueue() : &lane.JobQueue();
      (this->*kBursts[dice_.Below(kBursts.size())])();
      if (dice_.OneIn(8)) lane.Cancel();
    }
    books_.issued += issued_;
  }

 private:
  using Microseconds = std::chrono::microseconds;

  static constexpr std::size_t kLaneCost = 100;

  TicketJob NewJob() {
    const std::uint64_t ticket = dice_.NewSeed();
    issued_ += ticket;
    return {&books_, ticket};
  }

  // `job` settles `ticket` if it is accepted.
  void Push(const TicketJob& ticket, auto job, const PushOptions& options = {}) {
    if (queue_->Push(std::move(job), options) != Status::kOk) ticket();
  }

  // A lane that sheds load drops jobs as kFull.
  static bool IsStop(Status status) {
    return status == Status::kClosed || status == Status::kCancelled || status == Status::kFull;
  }
  static void ExpectUnlessStopped(std::predicate auto is_right) {
    try {
      EXPECT(is_right());
    } catch (const Error& error) {
      EXPECT(IsStop(error.status()));
    }
  }

  void Plain() {
    for (std::size_t i = 0; i < kBurst; ++i) {
      const TicketJob job = NewJob();
      Push(job, job);
    }
  }

  // Nothing but the key guards `latest`.
  struct InOrder : TicketJob {
    void operator()() const {
      EXPECT(std::exchange(*latest, number) < number);
      TicketJob::operator()();
    }
    std::shared_ptr<std::size_t> latest;
    std::size_t number;
  };

  void Keyed() {
    const auto latest = std::make_shared<std::array<std::size_t, 4>>();
    for (std::size_t number = 1; number <= kBurst; ++number) {
      const TicketJob job = NewJob();
      const std::size_t key = dice_.Below(latest->size());
      Push(job, InOrder{job, {latest, &(*latest)[key]}, number},
           {.priority = static_cast<int>(dice_.Below(3)), .key = key});
    }
  }

  // Nothing that pushes from inside has a cost, so no overflow does.
  void Costly() {
    for (std::size_t i = 0; i < kBurst; ++i) {
      const TicketJob job = NewJob();
      const Deadline finish_by = dice_.OneIn(4) ? Deadline(Microseconds(500)) : Deadline();
      Push(job, job,
           {.priority = static_cast<int>(dice_.Below(2)),
            .cost = dice_.Below(kLaneCost + 10),
            .finish_by = finish_by});
      if (i % 32 == 0) EXPECT(pool_.Stats().cost <= kStormCost);
    }
    EXPECT(pool_.QueuedJobs(8).size() <= 8 && !pool_.Describe().empty());
  }

  struct InContext : TicketJob {
    void operator()() const {
      EXPECT(storm_context != nullptr &&
             *static_cast<const std::uint64_t*>(storm_context.get()) == ticket);
      storm_context = nullptr;
      TicketJob::operator()();
    }
  };

  void Traced() {
    for (std::size_t i = 0; i < kBurst; ++i) {
      const TicketJob job = NewJob();
      const auto context = storm_context = std::make_shared<std::uint64_t>(job.ticket);
      Push(job, InContext{job});
      EXPECT(storm_context == context);
    }
    storm_context = nullptr;
  }

  struct NotEarly : TicketJob {
    void operator()() const {
      EXPECT(std::chrono::steady_clock::now() >= due);
      TicketJob::operator()();
    }
    std::chrono::steady_clock::time_point due;
  };

  void Delayed() {
    for (std::size_t i = 0; i < kBurst; ++i) {
      const TicketJob job = NewJob();
      const auto due = std::chrono::steady_clock::now() + Microseconds(dice_.Below(500));
      Push(job, NotEarly{job, due}, {.start_by = due + Microseconds(2'000), .start_after = due});
    }
  }

  // If it is closed between attempts, on_error gets its last exception.
  struct Flaky : TicketJob {
    void operator()() {
      if (failures-- > 0) throw Failure{*this};
      TicketJob::operator()();
    }
    int failures;
  };

  void Retried() {
    for (std::size_t i = 0; i < kBurst / 4; ++i) {
      const TicketJob job = NewJob();
      const Flaky flaky{job, static_cast<int>(dice_.Below(4))};
      Push(job, Retry(flaky, {.first_delay = Microseconds(20)}), {.key = 100 + dice_.Below(16)});
    }
  }

  void Ticking() {
    std::atomic<bool> running{false};
    const Periodic ticks = Every(*queue_, Microseconds(50), [&] {
      EXPECT(!running.exchange(true));
      std::this_thread::yield();
      running = false;
    });
    Plain();
  }

  static std::size_t Leaves(Where where, int depth) {
    if (depth == 0) return 1;
    std::size_t left = 0;
    std::size_t right = 0;
    ForkJoin(
        where, [&] { left = Leaves(where, depth - 1); }, [&] { right = Leaves(where, depth - 1); });
    return left + right;
  }

  void Forked() {
    ExpectUnlessStopped([&] { return Leaves(*queue_, 10) == 1024; });
    ExpectUnlessStopped([&] {
      return Reduce(*queue_, std::vector<int>(4096, 1), 0, std::plus<>(), {.grain = 16}) == 4096;
    });
  }

  void Chained() {
    std::vector<Future<int>> chains;
    for (int chain = 0; chain < 8; ++chain) {
      Future<int> last = queue_->Submit([] { return 0; });
      for (int link = 0; link < 16; ++link) {
        last = std::move(last).Then(dice_.OneIn(4) ? pool_.JobQueue() : *queue_,
                                    [](int links) { return links + 1; });
      }
      chains.push_back(std::move(last));
    }
    if (dice_.OneIn(2)) {
      ExpectUnlessStopped([&] { return WhenAny(std::move(chains)).Get().value == 16; });
      return;
    }
    Future<std::vector<int>> all = WhenAll(std::move(chains));
    if (dice_.OneIn(4)) all.Cancel();
    ExpectUnlessStopped([&] { return all.Get() == std::vector<int>(8, 16); });
  }

  static Task<int> SleepAndAsk(JobQueue& queue, int question) {
    co_await Sleep(queue, Microseconds(question));
    Future<int> answer = queue.Submit([question] { return question + 1; });
    co_return co_await answer;
  }

  void Awaited() {
    std::vector<Future<int>> answers;
    answers.reserve(32);
    for (int i = 0; i < 32; ++i) {
      answers.push_back(queue_->Submit([queue = queue_, i] { return SleepAndAsk(*queue, i); }));
    }
    int expected = 0;
    for (Future<int>& answer : answers) {
      ++expected;
      ExpectUnlessStopped([&] { return answer.Get() == expected; });
    }
  }

  // Each step is one deeper than the two that it depends on, and nothing else guards their depths.
  void Graphed() {
    std::array<int, 128> depths{};
    Graph graph;
    std::vector<Step> steps{graph.Add([&depths] { depths[0] = 1; })};
    for (std::size_t own = 1; own < depths.size(); ++own) {
      const std::size_t left = dice_.Below(own);
      const std::size_t right = dice_.Below(own);
      const auto deepen = [&depths, own, left, right] {
        EXPECT(depths[own] == 0 && depths[left] != 0 && depths[right] != 0);
        depths[own] = 1 + std::max(depths[left], depths[right]);
      };
      steps.push_back(graph.Add(deepen).After(steps[left], steps[right]));
    }
    for (int run = 0; run < 4; ++run) {
      depths = {};
      const Status status = graph.Run(*queue_);
      EXPECT(status == Status::kOk || IsStop(status));
      for (std::size_t i = 0; i < steps.size(); ++i) {
        EXPECT((graph.Outcome(steps[i]) == Status::kOk) == (depths[i] != 0));
        EXPECT(status != Status::kOk || depths[i] != 0);
      }
    }
  }

  // Each leaf suspends, with one of a few permits.
  static Task<int> SumLeaves(JobQueue& queue, Semaphore& semaphore, int depth) {
    if (depth == 0) {
      const Semaphore::Permit permit = co_await semaphore.Acquire();
      co_return co_await SleepAndAsk(queue, 0);
    }
    const auto [left, right] = co_await WhenAll(SumLeaves(queue, semaphore, depth - 1),
                                                SumLeaves(queue, semaphore, depth - 1));
    co_return left + right;
  }

  void Branched() {
    Semaphore semaphore(*queue_, 4);
    Future<int> sum = queue_->Submit([&] { return SumLeaves(*queue_, semaphore, 5); });
    if (dice_.OneIn(4)) std::this_thread::yield(), sum.Cancel();
    ExpectUnlessStopped([&] { return sum.Get() == 32; });
    EXPECT(semaphore.Available() == 4);
  }

  // A job that is refused or dropped destroys its promise unset.
  void Promised() {
    std::vector<Future<int>> answers(32);
    for (Future<int>& answer : answers) {
      Promise<Future<int>> promise(*queue_);
      answer = promise.GetFuture().Flatten().Finally([job = NewJob()](Status) { job(); });
      pool_.Push([inner = queue_->Submit([] { return 1; }), own = std::move(promise)]() mutable {
        own.Set(std::move(inner));
      });
    }
    Future<std::vector<int>> all = WhenAll(std::move(answers), {.cancel_on_error = dice_.OneIn(2)});
    if (dice_.OneIn(4)) all.Cancel();
    ExpectUnlessStopped([&] { return all.Get() == std::vector<int>(32, 1); });
  }

  void Shared() {
    SingleFlight<std::size_t, std::size_t> flights;
    std::vector<Future<bool>> readers(64);
    for (Future<bool>& reader : readers) {
      const std::size_t key = dice_.Below(4);
      reader = flights.Submit(*queue_, key, [key] { return key; })
                   .Then([key](std::size_t value) { return value == key; }, {.key = 200 + key});
      if (dice_.OneIn(4)) reader.Cancel();
    }
    for (Future<bool>& reader : readers) ExpectUnlessStopped([&] { return reader.Get(); });
  }

  // Nothing but the permit guards `holders`.
  void Permitted() {
    Semaphore semaphore(*queue_, 1);
    int holders = 0;
    const auto hold = [&holders](Semaphore::Permit /*permit*/) {
      const bool is_alone = ++holders == 1;
      std::this_thread::yield();
      return --holders, is_alone;
    };
    std::vector<Future<bool>> turns(64);
    for (Future<bool>& turn : turns) {
      turn = semaphore.Acquire(1, static_cast<int>(dice_.Below(2))).Then(hold);
      if (dice_.OneIn(4)) turn.Cancel();
    }
    for (Future<bool>& turn : turns) ExpectUnlessStopped([&] { return turn.Get(); });
    EXPECT(semaphore.Available() == 1);
  }

  void Streamed() {
    std::size_t made = 0;
    std::size_t sunk = 0;
    const auto source = [&] { return made < kBurst ? std::optional(made++) : std::nullopt; };
    const Status status = Stream(*queue_, source)
                              .Map([](std::size_t n) { return std::make_unique<std::size_t>(n); })
                              .Serial([](std::unique_ptr<std::size_t> n) { return *n; })
                              .Run([&](std::size_t n) { EXPECT(n == sunk++); });
    EXPECT(status == Status::kOk ? sunk == kBurst : IsStop(status));
  }

  Pool& pool_;
  Books& books_;
  Dice dice_;
  // The pool's own queue or a lane's, for one burst.
  JobQueue* queue_ = nullptr;
  std::uint64_t issued_ = 0;
};

}  // namespace jobpool::test
