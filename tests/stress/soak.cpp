// Keeps two long-lived pools busy with jobs of every kind, prints jobs and resident memory as it
// goes, and checks at the end that nothing was lost.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <jobpool/jobpool.hpp>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "stress/dice.hpp"
#include "stress/expect.hpp"
#include "stress/run_flags.hpp"

namespace jobpool::test {
namespace {

using namespace std::chrono_literals;

constexpr auto kDefaultLength = 5min;
constexpr std::uint64_t kDefaultLeastJobs = 100'000'000;
constexpr auto kReportEvery = 10s;
constexpr std::size_t kBurst = 256;
constexpr std::size_t kProducersPerPool = 2;

// Every piece of work carries a random ticket, so one that is lost and one that runs twice do not
// cancel out as they would in a count.
struct Books {
  std::atomic<std::uint64_t> issued{0};
  std::atomic<std::uint64_t> settled{0};

  void Settle(std::uint64_t ticket) { settled.fetch_add(ticket, std::memory_order_relaxed); }
};

struct TicketJob {
  Books* books;
  std::uint64_t ticket;

  std::uint64_t operator()() const {
    books->Settle(ticket);
    return ticket;
  }
  void OnDropped(Status /*reason*/) noexcept { books->Settle(ticket); }
};

// Thrown, so that its ticket is settled only if on_error hears of it.
struct Failure {
  TicketJob job;
};

class Producer {
 public:
  Producer(FuncPool<TicketJob>& pool, Books& books, std::uint64_t seed)
      : func_pool_(pool), pool_(pool.pool()), books_(books), dice_(seed) {}

  void Run(const std::stop_token& stop) {
    static constexpr std::array kBursts = {
        &Producer::Plain,   &Producer::Large,  &Producer::Many,     &Producer::Invoked,
        &Producer::Counted, &Producer::Nested, &Producer::Unwanted, &Producer::Futures,
        &Producer::Batched, &Producer::Piped,  &Producer::Looped,   &Producer::Upset};
    while (!stop.stop_requested()) (this->*kBursts[dice_.Below(kBursts.size())])();
    books_.issued += issued_;
  }

 private:
  TicketJob NewJob() {
    const std::uint64_t ticket = dice_.NewSeed();
    issued_ += ticket;
    return {&books_, ticket};
  }

  std::vector<TicketJob> NewJobs() {
    std::vector<TicketJob> jobs(kBurst);
    for (TicketJob& job : jobs) job = NewJob();
    return jobs;
  }

  void Push(auto job) { EXPECT(pool_.JobQueue().Push(std::move(job)) == Status::kOk); }

  void Plain() {
    for (const TicketJob& job : NewJobs()) Push(job);
  }

  void Large() {
    for (const TicketJob& job : NewJobs()) {
      Push([job, ballast = std::array<std::uint64_t, 16>{}] { return job() + ballast[0]; });
    }
  }

  void Many() { EXPECT(pool_.JobQueue().PushMany(NewJobs()).accepted == kBurst); }

  void Invoked() {
    for (const TicketJob& job : NewJobs()) EXPECT(func_pool_.Invoke(job) == Status::kOk);
  }

  void Counted() {
    pool_.WaitCount(kBurst);
    for (const TicketJob& job : NewJobs()) Push([job, done = pool_.DeferJobDone()] { job(); });
    EXPECT(pool_.WaitAll() == Status::kOk);
  }

  void Nested() {
    for (const TicketJob& job : NewJobs()) {
      Push([job, &pool = pool_] { EXPECT(pool.Submit(job).Get() == job.ticket); });
    }
  }

  void Unwanted() {
    std::stop_source source;
    const PushOptions options{.start_by = 50us, .stop = source.get_token()};
    for (const TicketJob& job : NewJobs()) {
      if (pool_.JobQueue().TryPush(job, options) != Status::kOk) books_.Settle(job.ticket);
    }
    source.request_stop();
  }

  void Futures() {
    const std::vector<TicketJob> jobs = NewJobs();
    std::vector<Future<std::uint64_t>> futures;
    for (const TicketJob& job : jobs) futures.push_back(pool_.Submit(job));
    for (std::size_t i = kBurst; i-- > 0;) {
      if (dice_.OneIn(4) && futures[i].Cancel()) continue;
      EXPECT(futures[i].Get() == jobs[i].ticket);
    }
  }

  void Batched() {
    const std::vector<TicketJob> jobs = NewJobs();
    Batch<std::uint64_t> batch(pool_, {.window = kBurst / 2});
    for (const TicketJob& job : jobs) EXPECT(batch.Queue(job) == Status::kOk);
    batch.QueueComplete();
    for (auto&& result : batch.Results()) EXPECT(result.Get() == jobs.at(result.index()).ticket);
  }

  void Piped() {
    std::size_t left = kBurst;
    const Status status = Pipeline(
        pool_, [&] { return left-- > 0 ? std::optional(NewJob()) : std::nullopt; },
        [](TicketJob job) { return job; }, [](TicketJob job) { job(); });
    EXPECT(status == Status::kOk);
  }

  void Looped() {
    EXPECT(ForEach(pool_, NewJobs(), [](const TicketJob& job) { job(); }) == Status::kOk);
  }

  void Upset() {
    Push([job = NewJob()] { throw Failure{job}; });
    pool_.Tune(1 + dice_.Below(16));
  }

  FuncPool<TicketJob>& func_pool_;
  Pool& pool_;
  Books& books_;
  Dice dice_;
  std::uint64_t issued_ = 0;
};

void SettleFailure(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Failure& failure) {
    failure.job();
  }
}

std::size_t ResidentKib() {
  std::size_t total_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(getpagesize()) / 1024;
}

void Soak(const RunFlags& flags) {
  Books books;
  const auto run = [](TicketJob job) { job(); };
  FuncPool<TicketJob> fixed({.workers = 4, .on_error = SettleFailure}, run);
  FuncPool<TicketJob> elastic({.workers = 16,
                               .min_workers = 0,
                               .queue_capacity = 64,
                               .idle_timeout = 1ms,
                               .on_error = SettleFailure},
                              run);
  const auto jobs = [&] { return fixed.pool().Stats().accepted + elastic.pool().Stats().accepted; };

  std::printf("seed %" PRIu64 "\n%8s %14s %14s\n", flags.seed, "seconds", "jobs", "resident KiB");
  Dice dice(flags.seed);
  std::vector<std::jthread> producers;
  for (std::size_t i = 0; i < kProducersPerPool; ++i) {
    for (FuncPool<TicketJob>* pool : {&fixed, &elastic}) {
      producers.emplace_back([pool, &books, seed = dice.NewSeed()](const std::stop_token& stop) {
        Producer(*pool, books, seed).Run(stop);
      });
    }
  }

  using Seconds = std::chrono::duration<double>;
  const Seconds length = flags.length.value_or(kDefaultLength);
  const std::uint64_t least_jobs = flags.length ? 1 : kDefaultLeastJobs;
  const auto start = std::chrono::steady_clock::now();
  for (Seconds elapsed{}; elapsed < length || jobs() < least_jobs;) {
    std::this_thread::sleep_for(std::clamp<Seconds>(length - elapsed, 1s, kReportEvery));
    elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%8.0f %14" PRIu64 " %14zu\n", elapsed.count(), jobs(), ResidentKib());
    std::fflush(stdout);
  }
  producers.clear();

  for (Pool* pool : {&fixed.pool(), &elastic.pool()}) {
    EXPECT(pool->Release() == Status::kOk);
    const PoolStats stats = pool->Stats();
    EXPECT(stats.accepted == stats.succeeded + stats.failed + stats.dropped);
  }
  EXPECT(books.settled == books.issued);
  std::printf("nothing lost in %" PRIu64 " jobs\n", jobs());
}

}  // namespace
}  // namespace jobpool::test

int main(int argc, char** argv) {
  jobpool::test::Soak(jobpool::test::ParseRunFlags(
      "Runs jobs of every kind and checks that none is lost. By default it goes on for five "
      "minutes and at least 100 million jobs.",
      argc, argv));
}
