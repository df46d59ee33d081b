// The recipes of docs/recipes.md that are for a service in trouble, each under that load.
#include <doctest/doctest.h>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>
#include <jobpool/testing.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <deque>
#include <map>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <unistd.h>
#endif

#include "support/sync.hpp"

namespace {

using namespace std::chrono_literals;

// What the jobs call. It takes 10 ms of the test's time, and keeps the caller's worker meanwhile.
struct Backend {
  void Call() {
    timers.Submit([] {}, {.start_after = 10ms}).Get();
  }

  jobpool::TestClock clock;
  jobpool::Pool timers{{.workers = 1, .clock = &clock}};
};

struct Client {
  void Serve() {
    backend->Call();
    Reply(200);
  }
  void Reply(int code) {
    replies.push_back(code);
    waited = backend->clock.Now() - came;
  }
  bool Got(int code) const { return replies == std::vector{code}; }

  Backend* backend;
  bool urgent = false;
  std::size_t bytes = 1000;
  std::chrono::steady_clock::time_point came = backend->clock.Now();
  std::chrono::nanoseconds waited{};
  std::vector<int> replies{};
};

struct Request {
  void operator()() const { client->Serve(); }
  void OnDropped(jobpool::Status /*reason*/) const noexcept { client->Reply(503); }
  Client* client;
};

TEST_CASE("Shed load") {
  Backend backend;
  std::deque<Client> clients;
  jobpool::Pool pool({.workers = 8, .clock = &backend.clock});

  jobpool::Lane requests(pool, {.cost_capacity = 64 << 20, .target_wait = 20ms});
  const auto accept = [&requests](Client& client) {
    const jobpool::PushOptions how{
        .priority = client.urgent ? 1 : 0, .cost = client.bytes, .finish_by = 200ms};
    if (requests.TryPush(Request{&client}, how) != jobpool::Status::kOk) client.Reply(503);
  };

  for (int number = 0; number < 50; ++number) accept(clients.emplace_back(Client{&backend}));
  backend.clock.Advance(1s);
  CHECK(requests.Stats().succeeded == 50);
  clients.clear();

  // The workers can serve 400 in this half second, and three times as many come.
  for (int number = 1; number <= 1200; ++number) {
    accept(clients.emplace_back(Client{.backend = &backend, .urgent = number % 10 == 0}));
    if (number % 6 == 0) backend.clock.Advance(2500us);
  }
  accept(clients.emplace_back(Client{.backend = &backend, .bytes = 65 << 20}));
  backend.clock.Advance(1s);
  std::vector<std::chrono::nanoseconds> waits;
  for (const Client& client : clients) {
    CHECK((client.Got(200) || (client.Got(503) && !client.urgent)));
    if (client.Got(200) && client.waited <= 200ms) waits.push_back(client.waited);
  }
  std::ranges::sort(waits);
  REQUIRE(waits.size() >= 380);
  CHECK(waits[waits.size() / 2] <= 30ms);
  CHECK(requests.Stats().refused == 1);
}

TEST_CASE("Keep one tenant from starving the rest") {
  Backend backend;
  jobpool::Pool pool({.workers = 4, .clock = &backend.clock});

  std::map<std::string, jobpool::Lane> lanes;  // needs a mutex if several threads push
  const auto push_for = [&](const std::string& tenant, auto job, const jobpool::PushOptions& how) {
    const jobpool::LaneOptions share{.name = tenant,
                                     .workers = 3,
                                     .queue_capacity = 100,
                                     .cost_capacity = 8 << 20,
                                     .max_per_key = 10,
                                     .local_priorities = true};
    jobpool::Lane& lane = lanes.try_emplace(tenant, pool, share).first->second;
    return lane.TryPush(std::move(job), how);  // kFull concerns this tenant alone
  };

  // Two tenants flood the pool with urgent jobs, until a third has been served in spite of them and
  // of its own hot key. Shares go by real time, so the number of steps that this takes varies.
  constexpr int kWanted = 40;
  const auto call = [&backend] { backend.Call(); };
  std::atomic<int> served = 0;
  const auto quiet = [&] {
    backend.Call();
    ++served;
  };
  for (int step = 1; served < kWanted && step < 10'000; ++step) {
    for (int flood = 0; flood < 10; ++flood) {
      push_for("many", call, {.priority = 9});
      push_for("large", call, {.priority = 9, .cost = 1 << 20});
      push_for("quiet", call, {.priority = -1, .key = 0});
    }
    if (step <= kWanted) CHECK(push_for("quiet", quiet, {.key = step}) == jobpool::Status::kOk);
    backend.clock.Advance(20ms);
  }
  CHECK(served.load() == kWanted);
  CHECK(lanes.at("large").Stats().cost <= 8 << 20);
  pool.Cancel();
  backend.clock.Advance(10ms);
}

#ifndef _WIN32
TEST_CASE("Shut down on SIGTERM") {
  // Each order counts as answered once it has run, or has been dropped or refused.
  struct Order {
    void operator()() const { ++*answered; }
    void OnDropped(jobpool::Status /*reason*/) const noexcept { ++*answered; }
    std::atomic<int>* answered;
  };
  sigset_t mask_before;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask_before);
  const auto grace_period = 1ms;
  std::atomic<int> answered = 0;
  int offered = 0;
  std::string logged;
  const auto warn = [&logged](const std::string& text) { logged = text; };
  jobpool::test::Gate started;
  std::thread producer;
  const auto start_serving = [&](jobpool::Pool& server) {
    const auto endless = [&started](const std::stop_token& stop) {
      started.Open();
      CHECK(jobpool::test::PollUntil([&stop] { return stop.stop_requested(); }));
    };
    server.Push(endless, {.key = 1, .label = "export"});
    started.Wait();
    // Half of the orders are stuck behind the endless job, so they fill the queue.
    producer = std::thread([&] {
      while (server.Push(Order{&answered}, {.key = ++offered % 2}) == jobpool::Status::kOk) {
      }
      ++answered;
    });
    CHECK(jobpool::test::PollUntil([&server] { return server.Waiting() == 1; }));
    kill(getpid(), SIGTERM);
  };

  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // before any thread starts
  jobpool::Pool pool;
  start_serving(pool);

  int received = 0;
  sigwait(&signals, &received);
  if (pool.Release(grace_period) == jobpool::Status::kTimeout) {
    warn(pool.Describe());  // says which jobs were in the way
    pool.Cancel();          // drops the queued jobs, and fires the running ones' tokens
    pool.Release();
  }

  producer.join();
  pthread_sigmask(SIG_SETMASK, &mask_before, nullptr);
  CHECK(received == SIGTERM);
  CHECK(logged.find("runs \"export\"") != std::string::npos);
  CHECK(answered == offered);
  CHECK(pool.Stats().dropped >= 500);
  CHECK(pool.Stats().threads == 0);
}
#endif

TEST_CASE("Find the stuck job") {
  jobpool::TestClock clock;
  jobpool::Pool pool({.workers = 2, .clock = &clock});
  jobpool::Pool watchdog({.workers = 1, .clock = &clock});
  jobpool::Pool database({.workers = 1, .clock = &clock});
  std::string logged;
  const auto warn = [&logged](const std::string& text) { logged = text; };

  const auto check = [&] {
    bool stuck = false;
    for (const jobpool::RunningJob& job : pool.RunningJobs()) stuck |= job.ran_for > 1min;
    for (const jobpool::QueuedJob& job : pool.QueuedJobs()) {
      stuck |= job.waited > 1min && job.held_for != jobpool::HeldFor::kTime;
    }
    if (stuck) warn(pool.Describe());
  };
  const jobpool::Periodic watching = jobpool::Every(watchdog, 10s, check);

  database.Pause();
  const auto query = [&database] { return database.Submit([] {}); };
  const auto task = [&]() -> jobpool::Task<> { co_await query(); };
  pool.Push([] {}, {.start_after = 1h, .label = "only delayed"});
  clock.Advance(2min);
  std::string expected;
  SUBCASE("It blocks a worker") {
    pool.Push([&] { query().Wait(); }, {.key = 1, .label = "import"});
    expected = "runs \"import\", for 70000 ms";
  }
  SUBCASE("It is a task, and has no worker") {
    pool.Push(task, {.key = 1, .label = "import"});
    expected = "\"import\" with key 1 is a suspended task, after 70000 ms";
  }
  for (int behind = 0; behind < 500; ++behind) pool.Push([] {}, {.key = 1});
  clock.Advance(1min);
  CHECK(logged.empty());
  clock.Advance(10s);
  CHECK(logged.find(expected) != std::string::npos);
  database.Resume();
  clock.Advance(1h);
}

// The code under test in the next recipe. Its server is down for the first two attempts.
struct Mailer {
  void Send() {
    const auto attempt = [this] {
      if (++attempts <= 2) throw std::runtime_error("the server is down");
    };
    pool.Push(jobpool::Retry(attempt, {.first_delay = 10s, .jitter = 0}));
  }
  jobpool::Pool& pool;
  int attempts = 0;
};

TEST_CASE("Test code that uses a pool") {
  jobpool::TestClock clock;
  jobpool::Pool pool({.workers = 1, .clock = &clock});
  Mailer mailer{pool};
  mailer.Send();
  clock.Advance(0s);  // runs what is due now, and its writes are then visible
  CHECK(mailer.attempts == 1);
  clock.Advance(29s);
  CHECK(mailer.attempts == 2);
  clock.Advance(1s);
  CHECK(mailer.attempts == 3);
  CHECK(pool.Stats().failed == 0);
}

TEST_CASE("The example of testing.hpp") {
  using jobpool::Future, jobpool::Pool, jobpool::TestClock;
  // NOLINTNEXTLINE(readability-identifier-naming): the example calls a function.
  const auto Measure = [] { return 7; };

  TestClock clock;
  Pool pool({.clock = &clock});
  Future<int> reading = pool.Submit(Measure, {.start_after = 1h});
  clock.Advance(1h);  // the job has run

  REQUIRE(reading.Ready());
  CHECK(reading.Get() == 7);
}

}  // namespace
