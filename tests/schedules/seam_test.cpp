// The real lock's wake-ups, on real threads and the real futex, which the scheduler replaces.
#include <doctest/doctest.h>
#include <pthread.h>
#include <os/lock.hpp>
#include <os/mutex.hpp>

#include "support/sync.hpp"
#include "support/threads.hpp"

#include <array>
#include <cstddef>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

namespace jobpool::test {
namespace {

constexpr const char* kName = "seam-sleeper";

bool AreAsleep(std::size_t count) {
  std::size_t asleep = 0;
  for (const ThreadInfo& thread : ListThreads(kName)) {
    std::string id, name, state;
    std::ifstream(thread.folder / "stat") >> id >> name >> state;
    asleep += state == "S" ? 1U : 0U;
  }
  return asleep == count;
}

TEST_CASE("Unlock wakes, in turn, every thread that fell asleep on the lock") {
  os::Mutex mutex;
  int got_it = 0;
  std::vector<std::jthread> threads;
  {
    const os::Lock held(mutex);
    for (int i = 0; i < 3; ++i) {
      threads.emplace_back([&] {
        pthread_setname_np(pthread_self(), kName);
        const os::Lock lock(mutex);
        ++got_it;
      });
    }
    CHECK(PollUntil([] { return AreAsleep(3); }));
  }
  threads.clear();
  CHECK(got_it == 3);
}

TEST_CASE("One hold of the lock can wake more sleepers than it can defer") {
  os::Mutex mutex;
  std::array<os::Parker, 20> parkers;
  std::size_t waiting = 0;
  bool go = false;
  std::vector<std::jthread> threads;
  for (os::Parker& parker : parkers) {
    threads.emplace_back([&] {
      pthread_setname_np(pthread_self(), kName);
      const os::Lock lock(mutex);
      ++waiting;
      while (!go) mutex.Wait(parker);
      --waiting;
    });
  }
  CHECK(PollUntil([&] {
    const os::Lock lock(mutex);
    return waiting == parkers.size();
  }));
  CHECK(PollUntil([&] { return AreAsleep(parkers.size()); }));
  {
    const os::Lock lock(mutex);
    go = true;
    for (os::Parker& parker : parkers) mutex.Wake(parker);
  }
  threads.clear();
  CHECK(waiting == 0);
}

}  // namespace
}  // namespace jobpool::test
