// A program whose pool is stuck, and which never calls Describe itself.
#include <pthread.h>

#include <csignal>
#include <fstream>
#include <jobpool/jobpool.hpp>
#include <string>
#include <thread>

#include "support/sync.hpp"

// It is global, so that the debugger finds it in an optimised build.
jobpool::Pool* stuck_pool = nullptr;

namespace {

bool MainThreadSleeps() {
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  return line.find(") S ") != std::string::npos;
}

}  // namespace

int main() {
  using jobpool::test::PollUntil;
  jobpool::test::Gate started;
  jobpool::test::Gate never;
  jobpool::Pool pool({.workers = 1, .queue_capacity = 1, .name = "orders"});
  stuck_pool = &pool;
  const auto hang = [&] {
    started.Open();
    never.Wait();
  };
  pool.Push(hang, {.key = 7, .label = "import"});
  started.Wait();
  pool.Push([] {}, {.key = 7, .label = "caf\xE9\n"});
  // As Ctrl-C would, this stops the program while the main thread sleeps in the last Push.
  const std::jthread interrupter([&, main_thread = pthread_self()] {
    if (PollUntil([&] { return pool.Stats().waiting == 1; }) && PollUntil(MainThreadSleeps)) {
      pthread_kill(main_thread, SIGINT);
    }
  });
  pool.Push([] {});
}
