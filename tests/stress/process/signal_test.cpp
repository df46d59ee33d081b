#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <concepts>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <jobpool/jobpool.hpp>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "stress/busy_workers.hpp"
#include "stress/process/child.hpp"
#include "stress/process/limits.hpp"
#include "support/sync.hpp"
#include "support/threads.hpp"

namespace jobpool::test {
namespace {

using namespace std::chrono_literals;

using Mask = std::uint64_t;  // as the kernel prints it

constexpr Mask Bit(int signal) { return Mask{1} << (signal - 1); }

Mask BlockedIn(const std::filesystem::path& thread_folder) {
  std::ifstream status(thread_folder / "status");
  std::string word;
  while (status >> word && word != "SigBlk:") continue;
  Mask mask = 0;
  EXPECT(status >> std::hex >> mask);
  return mask;
}

// Runs `action` on a thread that blocks just `signal`, and checks that it still does afterwards.
void WhileBlocking(int signal, std::invocable auto action) {
  std::jthread([&] {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_SETMASK, &set, nullptr);
    action();
    CHECK(BlockedIn("/proc/thread-self") == Bit(signal));
  }).join();
}

// Checks the dispatcher and every worker, which must be three threads in all.
void CheckMasks(Pool& pool, std::predicate<Mask> auto is_right) {
  const BusyWorkers busy(pool);
  REQUIRE(PollUntil([&] { return CountThreads(pool.Name()) == 3; }));
  for (const ThreadInfo& thread : ListThreads(pool.Name())) {
    CAPTURE(thread.name);
    CHECK(is_right(BlockedIn(thread.folder)));
  }
}

bool IsJustSigterm(Mask mask) { return mask == Bit(SIGTERM); }

bool BlocksAsynchronousSignals(Mask mask) {
  constexpr Mask kSample = Bit(SIGINT) | Bit(SIGTERM) | Bit(SIGHUP) | Bit(SIGUSR1) | Bit(SIGCHLD);
  return (mask & kSample) == kSample;
}

TEST_CASE("Workers have the constructing thread's signal mask, whoever makes the pool grow") {
  std::optional<Pool> pool;
  WhileBlocking(SIGTERM,
                [&] { pool.emplace(Options{.workers = 1, .min_workers = 0, .name = "masked"}); });
  WhileBlocking(SIGUSR1, [&] {
    pool->Tune(2);
    ExpectEveryWorkerWorks(*pool);
  });
  CheckMasks(*pool, IsJustSigterm);
}

TEST_CASE("Workers have the constructing thread's signal mask, whoever calls Reboot") {
  std::optional<Pool> pool;
  WhileBlocking(SIGTERM, [&] { pool.emplace(Options{.workers = 2, .name = "rebooted"}); });
  pool->Close();
  WhileBlocking(SIGUSR1, [&] { pool->Reboot(); });
  CheckMasks(*pool, IsJustSigterm);
}

TEST_CASE("block_signals covers every thread of the pool, and leaves the caller's mask alone") {
  std::optional<Pool> pool;
  WhileBlocking(SIGUSR2, [&] {
    pool.emplace(Options{.workers = 2, .min_workers = 1, .name = "deaf", .block_signals = true});
  });
  CheckMasks(*pool, BlocksAsynchronousSignals);
}

TEST_CASE("DefaultPool blocks signals") {
  CHECK(ExitCodeOf([] {
          const Mask mask = Submit([] { return BlockedIn("/proc/thread-self"); }).Get();
          EXPECT(BlocksAsynchronousSignals(mask));
        }) == 0);
}

volatile std::sig_atomic_t handled = 0;

void Handle(int signal) {
  std::signal(signal, [](int caught) { handled = caught; });
}

// Each returns the errno of a write that the kernel answers with a signal to the writing thread.
int WriteToClosedPipe() {
  std::array<int, 2> ends{};
  EXPECT(pipe(ends.data()) == 0 && close(ends[0]) == 0);
  EXPECT(write(ends[1], "x", 1) == -1);
  return errno;
}

int WritePastFileSizeLimit() {
  const int file = memfd_create("too large", 0);
  const ScopedLimit limit(RLIMIT_FSIZE, 0);
  EXPECT(file >= 0 && write(file, "x", 1) == -1);
  return errno;
}

// Since glibc 2.41, abort raises SIGABRT without unblocking it first, as this test does.
TEST_CASE("block_signals lets through the signals that are meant for the running thread") {
  for (const int signal :
       {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF, SIGVTALRM}) {
    CAPTURE(signal);
    CHECK(ExitCodeOf([&] {
            Pool& pool = DefaultPool();
            Handle(signal);
            EXPECT(pool.Submit([&] { return std::raise(signal); }).Get() == 0);
            EXPECT(handled == signal);
          }) == 0);
  }
}

TEST_CASE("With block_signals, a job's failed write reaches the program's handler") {
  CHECK(ExitCodeOf([] {
          Handle(SIGPIPE);
          Handle(SIGXFSZ);
          EXPECT(Submit(&WriteToClosedPipe).Get() == EPIPE && handled == SIGPIPE);
          EXPECT(Submit(&WritePastFileSizeLimit).Get() == EFBIG && handled == SIGXFSZ);
        }) == 0);
}

TEST_CASE("With block_signals, a job's failed write does not kill a program with no handler") {
  CHECK(ExitCodeOf([] {
          std::signal(SIGPIPE, SIG_DFL);
          std::signal(SIGXFSZ, SIG_DFL);
          EXPECT(Submit(&WriteToClosedPipe).Get() == EPIPE);
          EXPECT(Submit(&WritePastFileSizeLimit).Get() == EFBIG);
        }) == 0);
}

std::atomic<std::uint64_t> interruptions{0};

// Signals every thread of the process over and over, without SA_RESTART.
std::jthread StartStorm() {
  struct sigaction action {};
  action.sa_handler = [](int) { ++interruptions; };
  sigaction(SIGUSR1, &action, nullptr);
  return std::jthread([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        const pid_t thread = std::stoi(task.path().filename());
        if (thread != gettid()) tgkill(getpid(), thread, SIGUSR1);
      }
      std::this_thread::sleep_for(50us);
    }
  });
}

// An interruption must neither end a timed wait early nor keep it from ending.
void ExpectWaitsOutDeadline(Status expected, std::invocable<Deadline> auto wait) {
  const auto deadline = std::chrono::steady_clock::now() + 2ms;
  EXPECT(wait(deadline) == expected);
  EXPECT(std::chrono::steady_clock::now() >= deadline);
}

void WaitInEveryWay() {
  Pool pool({.workers = 2, .min_workers = 1, .queue_capacity = 1, .idle_timeout = 1ms});
  JobQueue& queue = pool.JobQueue();
  std::atomic<int> ran{0};
  const auto job = [&] { ++ran; };

  pool.WaitCount(1);
  BusyWorkers busy(pool);
  Future<void> future = pool.Submit([job, done = pool.DeferJobDone()] { job(); });
  ExpectWaitsOutDeadline(Status::kFull, [&](Deadline d) { return queue.Push(job, {.wait = d}); });
  ExpectWaitsOutDeadline(Status::kTimeout, [&](Deadline d) { return future.Wait(d); });
  ExpectWaitsOutDeadline(Status::kTimeout, [&](Deadline d) { return pool.WaitAll(d); });
  ExpectWaitsOutDeadline(Status::kTimeout, [&](Deadline d) { return pool.WaitIdle(d); });
  busy.Free();
  EXPECT(future.Wait() == Status::kOk);
  EXPECT(pool.WaitAll() == Status::kOk);

  Batch<> batch(pool);
  for (int i = 0; i < 100; ++i) EXPECT(batch.Queue(job) == Status::kOk);
  EXPECT(batch.WaitAll() == Status::kOk);
  for (int i = 0; i < 100; ++i) EXPECT(queue.Push(job) == Status::kOk);
  EXPECT(pool.Release() == Status::kOk);
  EXPECT(ran == 201);
}

TEST_CASE("P1, P6: a storm of interrupted system calls loses no job and ends no wait") {
  CHECK(ExitCodeOf([] {
          const std::jthread storm = StartStorm();
          for (int round = 0; round < 10 || interruptions < 5000; ++round) WaitInEveryWay();
        }) == 0);
}

}  // namespace
}  // namespace jobpool::test
