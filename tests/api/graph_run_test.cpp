// Graph::Run: failures, stops, lanes, nesting, and shapes of every kind.

#include "fixtures.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <numeric>
#include <random>
#include <stdexcept>

namespace jobpool::test {
namespace {

// Adds `count` steps that each call `job` after `before`.
void AddFan(Graph& graph, Step before, int count, const VoidJob& job) {
  for (int i = 0; i < count; ++i) graph.Add(job).After(before);
}

TEST_CASE("P8: a step's exception skips the steps that have not started") {
  Pool pool(1);
  bool fails = true;
  Graph graph;
  const Step good = graph.Add(Nothing());
  const Step bad = graph.Add([&] { fails ? Throw{"bad"}() : 0; });
  const Step unrelated = graph.Add(Nothing());
  const Step dependent = graph.Add(Nothing()).After(good, bad);
  const auto outcomes = [&] {
    return std::vector{graph.Outcome(good), graph.Outcome(bad), graph.Outcome(unrelated),
                       graph.Outcome(dependent)};
  };
  using enum Status;
  for (int round = 0; round < 2; ++round) {
    fails = true;
    CHECK_THROWS_WITH(graph.Run(pool), "bad");
    CHECK(outcomes() == std::vector{kOk, kFailed, kCancelled, kCancelled});
    CHECK_THROWS_WITH(graph.Run(pool, {.keep_going = true}), "bad");
    CHECK(outcomes() == std::vector{kOk, kFailed, kOk, kCancelled});
    fails = false;
    CHECK(graph.Run(pool) == kOk);
    CHECK(outcomes() == std::vector(4, kOk));
  }
}

TEST_CASE("P8 P17: a failure fires the steps' token, and is rethrown once they have ended") {
  ErrorLog errors;
  Pool pool({.workers = 2, .on_error = errors.Hook()});
  Gate started;
  Graph graph;
  const Step slow = graph.Add([&](const std::stop_token& token) {
    RunUntilStopped{&started}(token);
    Throw{"second"}();
  });
  graph.Add([&] { started.Wait(), Throw{"first"}(); });
  CHECK_THROWS_WITH(graph.Run(pool), "first");
  CHECK(graph.Outcome(slow) == Status::kFailed);
  CHECK(errors.Items() == Strings{"second"});
}

TEST_CASE("With keep_going, a failure does not fire the steps' token") {
  Pool pool(1);
  Graph graph;
  graph.Add(Throw{"bad"});
  const Step next = graph.Add([](const std::stop_token& token) { CHECK(!token.stop_requested()); });
  CHECK_THROWS(graph.Run(pool, {.keep_going = true}));
  CHECK(graph.Outcome(next) == Status::kOk);
}

TEST_CASE("A stop or a Cancel fires the steps' token, and skips the steps that are left") {
  for (const int how : {0, 1, 2}) {
    Pool pool(2);
    Lane lane(pool);
    std::stop_source stop;
    Gate started;
    Graph graph;
    const Step running = graph.Add(RunUntilStopped{&started});
    const Step left = graph.Add(Nothing()).After(running);
    Background run([&] { return graph.Run(lane, {.keep_going = true, .stop = stop.get_token()}); });
    started.Wait();
    if (how == 0) stop.request_stop();
    if (how == 1) lane.Cancel();
    if (how == 2) pool.Cancel();
    CHECK(run.Join() == Status::kCancelled);
    CHECK(graph.Outcome(running) == Status::kOk);
    CHECK(graph.Outcome(left) == Status::kCancelled);
  }
}

TEST_CASE("A stop that finds no step left to skip changes nothing") {
  Pool pool(1);
  std::stop_source stop;
  Graph graph;
  const Step only = graph.Add([&] { stop.request_stop(); });
  const auto run = [&] { return graph.Run(pool, {.stop = stop.get_token()}); };
  CHECK(run() == Status::kOk);
  CHECK(run() == Status::kCancelled);
  CHECK(graph.Outcome(only) == Status::kCancelled);
  CHECK(pool.Submit(run).Get() == Status::kCancelled);
}

TEST_CASE("A run that is refused or dropped says why, and has skipped every step") {
  Pool pool(1);
  Graph graph;
  const Step only = graph.Add(Nothing());
  CHECK(graph.Run(pool) == Status::kOk);
  {
    const Blocker blocker(pool);
    std::stop_source stop;
    Background run([&] { return graph.Run(pool, {.stop = stop.get_token()}); });
    REQUIRE(PollUntil([&] { return pool.Stats().queued == 1; }));
    stop.request_stop();
    CHECK(run.Join() == Status::kCancelled);
    CHECK(graph.Outcome(only) == Status::kCancelled);
  }
  RunInside(pool, [&] {
    pool.Close();
    CHECK(graph.Run(pool) == Status::kOk);
    pool.Cancel();
    CHECK(graph.Run(pool) == Status::kClosed);
  });
  CHECK(graph.Run(pool) == Status::kClosed);
}

TEST_CASE("P4: steps that block reach every worker, time after time") {
  constexpr int kWorkers = 6;
  Pool pool({.workers = kWorkers, .min_workers = 0});
  Latch first(kWorkers), second(kWorkers), third(kWorkers);
  Graph graph;
  Step before = graph.Add(Nothing());
  for (Latch* const meeting : {&first, &second, &third}) {
    const Step after = graph.Add(Nothing());
    for (int i = 0; i < kWorkers; ++i) {
      after.After(graph.Add([meeting] { meeting->ArriveAndWait(); }).After(before));
    }
    before = after;
  }
  CHECK(graph.Run(pool) == Status::kOk);
}

TEST_CASE("A worker with no step to run goes back to the pool") {
  Pool pool(2);
  Latch both(2);
  Gate job_ran;
  Graph graph;
  graph.Add([&] {
    both.ArriveAndWait();
    pool.Push([&] { job_ran.Open(); });
    job_ran.Wait();
  });
  graph.Add([&] { both.ArriveAndWait(); });
  CHECK(graph.Run(pool) == Status::kOk);
  pool.WaitIdle();
}

TEST_CASE("The run's own thread helps with a loop in another thread's step") {
  Pool pool(2);
  Latch steps(2), elements(2);
  Graph graph;
  graph.Add([&] { steps.ArriveAndWait(); });
  graph.Add([&] {
    steps.ArriveAndWait();
    For(pool, 0, 2, [&](int /*index*/) { elements.ArriveAndWait(); });
  });
  CHECK(graph.Run(pool) == Status::kOk);
}

TEST_CASE("P2: a run keeps to its lane's limit") {
  Pool pool(4);
  Lane lane(pool, {.workers = 2});
  Latch pair(2);
  Graph graph;
  AddFan(graph, graph.Add(Nothing()), 200, [&] {
    pair.ArriveAndWait();
    CHECK(pool.Stats().running <= 2);
  });
  CHECK(graph.Run(lane) == Status::kOk);
  CHECK(lane.Submit([&] { return graph.Run(pool); }).Get() == Status::kOk);
  CHECK(lane.Stats().accepted == 2);
  CheckBooks(lane);
}

int CountByNestedGraphs(Pool& pool, int depth) {
  if (depth == 0) return pool.Submit(Return{1}).Get();
  std::atomic<int> leaves = 0;
  Graph graph;
  AddFan(graph, graph.Add(Nothing()), 3, [&] { leaves += CountByNestedGraphs(pool, depth - 1); });
  return graph.Run(pool) == Status::kOk ? leaves.load() : 0;
}

TEST_CASE("P7: steps may run graphs and wait for jobs, on any number of workers") {
  for (const std::size_t workers : {1U, 2U, 5U}) {
    for (const bool callers_help : {false, true}) {
      Pool pool({.workers = workers, .callers_help = callers_help});
      CHECK(CountByNestedGraphs(pool, 5) == 243);
    }
  }
}

TEST_CASE("Steps run in the caller's floating-point mode") {
  Pool pool(3);
  Latch all(3);
  Graph graph;
  AddFan(graph, graph.Add(Nothing()), 3, [&] {
    all.ArriveAndWait();
    CHECK(std::fegetround() == FE_UPWARD);
  });
  std::fesetround(FE_UPWARD);
  const Status status = graph.Run(pool);
  std::fesetround(FE_TONEAREST);
  CHECK(status == Status::kOk);
}

TEST_CASE("No shape of graph needs stack, or time beyond its size") {
  const int size = Rounds(1'000'000);
  std::atomic<int> runs = 0;
  const auto count = [&runs] { runs.fetch_add(1, std::memory_order_relaxed); };
  Graph graph;
  Step last = graph.Add(count);
  SUBCASE("a chain") {
    for (int i = 1; i < size; ++i) last = graph.Add(count).After(last);
  }
  SUBCASE("a chain that is built from its end") {
    for (int i = 1; i < size; ++i) {
      const Step earlier = graph.Add(count);
      std::exchange(last, earlier).After(earlier);
    }
  }
  SUBCASE("a comb") {
    for (int i = 2; i < size; i += 2) {
      const Step tooth_of = std::exchange(last, graph.Add(count).After(last));
      graph.Add(count).After(tooth_of);
    }
    graph.Add(count);
  }
  SUBCASE("a fan whose dependencies are all given twice") {
    const Step end = graph.Add(count);
    std::vector<Step> middle;
    for (int i = 2; i < size; ++i) middle.push_back(graph.Add(count).After(last));
    for (const Step step : middle) end.After(step.After(last), step);
  }
  Pool pool({.workers = 3, .stack_size = std::size_t{256} * 1024});
  CHECK(pool.Submit([&] { return graph.Run(pool); }).Get() == Status::kOk);
  CHECK(runs == size);
}

// A graph that is drawn from a seed. Steps are numbered in an order in which they could run.
class DrawnGraph {
 public:
  DrawnGraph(Pool& pool, unsigned seed) : random_(seed), steps_(1 + Below(120)) {
    std::vector<std::size_t> order(steps_.size());
    std::iota(order.begin(), order.end(), 0U);
    if (Below(2) == 0) std::ranges::shuffle(order, random_);
    for (const std::size_t i : order) {
      steps_[i].handle = graph_.Add([&pool, &step = steps_[i]] { Perform(pool, step); });
    }
    const std::size_t reach = 1 + Below(steps_.size());
    for (std::size_t edges = Below(3 * steps_.size()); edges != 0; --edges) {
      const std::size_t later = Below(steps_.size());
      if (later == 0) continue;
      const Drawn& earlier = steps_[later - 1 - Below(std::min(later, reach))];
      steps_[later].needs.push_back(&earlier);
      steps_[later].handle.After(earlier.handle);
    }
  }

  // Returns how many exceptions should have gone to on_error.
  std::size_t RunAndCheck(Where where) {
    const bool any_may_fail = Below(2) == 0;
    const bool keep_going = Below(2) == 0;
    for (Drawn& step : steps_) {
      step.runs = 0;
      step.fails = any_may_fail && Below(15) == 0;
      step.forks = Below(10) == 0;
    }
    bool threw = false;
    try {
      CHECK(graph_.Run(where, {.keep_going = keep_going}) == Status::kOk);
    } catch (const std::runtime_error&) {
      threw = true;
    }
    std::size_t failures = 0;
    for (const Drawn& step : steps_) {
      const bool could_run = MayRun(step);
      CHECK((threw && !keep_going ? step.runs <= int{could_run} : step.runs == int{could_run}));
      const Status ran_as = step.fails ? Status::kFailed : Status::kOk;
      CHECK(graph_.Outcome(step.handle) == (step.runs != 0 ? ran_as : Status::kCancelled));
      failures += step.runs != 0 && step.fails ? 1 : 0;
    }
    CHECK(threw == (failures != 0));
    return threw ? failures - 1 : 0;
  }

 private:
  // It has no lock, so ThreadSanitizer checks that each dependency orders its two steps.
  struct Drawn {
    Step handle;
    std::vector<const Drawn*> needs;
    bool fails = false;
    bool forks = false;
    int runs = 0;
  };

  static bool MayRun(const Drawn& step) {
    return std::ranges::all_of(step.needs,
                               [](const Drawn* need) { return need->runs == 1 && !need->fails; });
  }

  static void Perform(Pool& pool, Drawn& step) {
    CHECK(MayRun(step));
    if (step.forks) For(pool, 0, 4, [](int /*index*/) { std::this_thread::yield(); });
    ++step.runs;
    if (step.fails) Throw{"drawn"}();
  }

  std::size_t Below(std::size_t bound) { return random_() % bound; }

  std::mt19937 random_;
  std::vector<Drawn> steps_;
  Graph graph_;
};

TEST_CASE("P8: seeded graphs do what a serial model does") {
  for (const std::size_t workers : {1U, 2U, 6U}) {
    ErrorLog errors;
    Pool pool({.workers = workers, .on_error = errors.Hook(), .callers_help = workers == 2});
    Lane lane(pool, {.workers = 3});
    std::size_t reported = 0;
    for (int seed = 0; seed < Rounds(200); ++seed) {
      CAPTURE(seed);
      DrawnGraph drawn(pool, static_cast<unsigned>(seed));
      reported += drawn.RunAndCheck(pool);
      reported += drawn.RunAndCheck(lane);
      REQUIRE(errors.Items().size() == reported);
    }
    CheckBooks(pool);
  }
}

}  // namespace
}  // namespace jobpool::test
