// Keeps three long-lived pools busy with jobs of every kind, prints jobs and resident memory as it
// goes, and checks at the end that nothing was lost.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <jobpool/jobpool.hpp>
#include <stop_token>
#include <thread>
#include <vector>

#include "stress/dice.hpp"
#include "stress/expect.hpp"
#include "stress/run_flags.hpp"
#include "stress/soak/books.hpp"
#include "stress/soak/calm.hpp"
#include "stress/soak/storm.hpp"

namespace jobpool::test {
namespace {

using namespace std::chrono_literals;

constexpr auto kDefaultLength = 10min;
constexpr auto kReportEvery = 10s;
constexpr std::size_t kProducersPerPool = 2;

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
  Dice dice(flags.seed);
  Pool stormy({.workers = 4,
               .min_workers = 1,
               .queue_capacity = 64,
               .idle_timeout = 5ms,
               .on_error = SettleFailure,
               .callers_help = dice.OneIn(2),
               .prompt_expiry = dice.OneIn(2),
               .cost_capacity = kStormCost,
               .context = StormContextHooks()});
  const std::array pools = {&fixed.pool(), &elastic.pool(), &stormy};
  const auto jobs = [&] {
    std::uint64_t total = 0;
    for (const Pool* pool : pools) total += pool->Stats().accepted;
    return total;
  };

  std::printf("seed %" PRIu64 "\n%8s %14s %14s\n", flags.seed, "seconds", "jobs", "resident KiB");
  std::vector<std::jthread> producers;
  for (std::size_t i = 0; i < kProducersPerPool; ++i) {
    for (FuncPool<TicketJob>* pool : {&fixed, &elastic}) {
      producers.emplace_back([pool, &books, seed = dice.NewSeed()](const std::stop_token& stop) {
        CalmProducer(*pool, books, seed).Run(stop);
      });
    }
    producers.emplace_back([&, seed = dice.NewSeed()](const std::stop_token& stop) {
      StormProducer(stormy, books, seed).Run(stop);
    });
  }
  const std::uint64_t storm_seed = dice.NewSeed();
  producers.emplace_back(
      [&](const std::stop_token& stop) { Storm(stormy, Dice(storm_seed), stop); });

  using Seconds = std::chrono::duration<double>;
  const Seconds length = flags.length.value_or(kDefaultLength);
  const auto start = std::chrono::steady_clock::now();
  for (Seconds elapsed{}; elapsed < length;) {
    std::this_thread::sleep_for(std::clamp<Seconds>(length - elapsed, 1s, kReportEvery));
    elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%8.0f %14" PRIu64 " %14zu\n", elapsed.count(), jobs(), ResidentKib());
    std::fflush(stdout);
  }
  producers.clear();

  for (Pool* pool : pools) {
    EXPECT(pool->Release() == Status::kOk);
    const PoolStats stats = pool->Stats();
    EXPECT(stats.accepted == stats.succeeded + stats.failed + stats.dropped);
    EXPECT(stats.cost == 0);
    std::printf("a pool ran %" PRIu64 " jobs and dropped %" PRIu64 "\n",
                stats.succeeded + stats.failed, stats.dropped);
  }
  EXPECT(books.settled == books.issued);
  std::printf("nothing lost in %" PRIu64 " jobs\n", jobs());
}

}  // namespace
}  // namespace jobpool::test

int main(int argc, char** argv) {
  jobpool::test::Soak(jobpool::test::ParseRunFlags(
      "Runs jobs of every kind and checks that none is lost. By default it goes on for ten "
      "minutes.",
      argc, argv));
}
