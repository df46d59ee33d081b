// How a service stops: on SIGTERM or Ctrl-C, drain to a deadline, then cancel what is left.

#include <unistd.h>

#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <jobpool/jobpool.hpp>
#include <stop_token>
#include <thread>

using namespace std::chrono_literals;

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);

  // Blocked before any thread starts, the signals reach only the sigwait below.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  jobpool::Pool pool(4, 6);
  pool.JobQueue().Push([](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::this_thread::sleep_for(10ms);
    std::puts("the endless job was told to stop");
  });
  std::printf("working; press Ctrl-C, or run: kill %d\n", getpid());

  const std::jthread producer([&pool] {
    for (int order = 0;; ++order) {
      const jobpool::Status status = pool.JobQueue().Push([order] {
        std::this_thread::sleep_for(200ms);
        std::printf("order %d done\n", order);
      });
      if (status == jobpool::Status::kClosed) return;  // closing also ends a wait for room
    }
  });

  int received = 0;
  sigwait(&signals, &received);
  std::puts("draining for up to 2 s");
  if (pool.Release(2s) == jobpool::Status::kTimeout) {
    std::puts("out of time: cancelling");
    pool.Cancel();
    pool.Release();
  }

  const jobpool::PoolStats stats = pool.Stats();
  std::printf("accepted %" PRIu64 ", ran %" PRIu64 ", dropped %" PRIu64 "\n", stats.accepted,
              stats.succeeded, stats.dropped);
}
