// Graph: how it is built, what it rejects, and what it says of itself.

#include "fixtures.hpp"

#include <array>
#include <cstdint>
#include <jobpool/coroutine.hpp>
#include <optional>
#include <stdexcept>

namespace jobpool::test {
namespace {

template <class F>
concept CanBeAStep = requires(Graph graph, F job) {
  graph.Add(std::move(job));
};
struct CallableOnlyOnce {
  void operator()() && {}
};

static_assert(CanBeAStep<Return> && CanBeAStep<JobWithToken> && CanBeAStep<Probe>);
static_assert(!CanBeAStep<Task<> (*)()> && !CanBeAStep<CallableOnlyOnce> && !CanBeAStep<int>);
static_assert(std::is_trivially_copyable_v<Step> && sizeof(Step) <= 16);
static_assert(std::is_nothrow_move_constructible_v<Graph> && !std::copyable<Graph>);

void PlainStepFunction() {}

int CountInText(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_CASE("An empty graph succeeds at once, even on a closed pool") {
  Pool pool(1);
  pool.Close();
  Graph graph;
  CHECK(graph.Run(pool) == Status::kOk);
  CHECK(pool.Stats().refused == 0);
  CHECK(graph.Dot() == "digraph {\n  node [shape=box, style=filled];\n}\n");
}

TEST_CASE("A graph runs as one job, in the order of its dependencies, and may be run again") {
  Pool pool(1);
  Ints order;
  Graph graph;
  const Step last = graph.Add(Append{&order, 3});
  const Step left = graph.Add(Append{&order, 1});
  const Step right = graph.Add(Append{&order, 2});
  const Step first = graph.Add(Append{&order, 0});
  left.After(first);
  CHECK(last.After(left, right.After(first)).After() == last);
  CHECK(graph.Outcome(last) == Status::kCancelled);
  CHECK(graph.Run(pool) == Status::kOk);
  CHECK(order == Iota(4));
  CHECK(graph.Outcome(last) == Status::kOk);
  CHECK(pool.Stats().accepted == 1);

  graph.Add(Append{&order, 4}).After(last);
  order.clear();
  CHECK(graph.Run(pool) == Status::kOk);
  CHECK(order == Iota(5));
}

TEST_CASE("A graph keeps any kind of job until it is destroyed") {
  struct alignas(256) Aligned {
    void operator()() const { CHECK(reinterpret_cast<std::uintptr_t>(this) % 256 == 0); }
  };
  Pool pool(2);
  Fate fate;
  int attempts = 0;
  int calls = 0;
  {
    Graph graph;
    graph.Add(Probe(fate));
    graph.Add(PlainStepFunction);
    graph.Add(Return{7});
    graph.Add(Aligned());
    graph.Add([large = std::array<char, 100'000>{'x'}] { CHECK(large[0] == 'x'); });
    graph.Add([&calls, own = 0]() mutable { calls = ++own; });
    const auto fail_once = [&] { ++attempts == 1 ? Throw{"again"}() : 0; };
    graph.Add(Retry(fail_once, {.first_delay = 0s}));
    CHECK(graph.Run(pool) == Status::kOk);
    CHECK(graph.Run(pool) == Status::kOk);
    CHECK(fate.destructions == 0);
  }
  CHECK((fate.runs == 2 && fate.destructions == 1 && fate.drops == 0));
  CHECK((calls == 2 && attempts == 3));
}

TEST_CASE("A graph's steps follow it when it is moved") {
  Pool pool(1);
  Ints order;
  Fate replaced;
  Graph graph;
  const Step second = graph.Add(Append{&order, 1});
  Graph moved(std::move(graph));
  second.After(moved.Add(Append{&order, 0}));
  Graph assigned;
  assigned.Add(Probe(replaced));
  assigned = std::move(moved);
  CHECK(replaced.destructions == 1);
  CHECK(assigned.Run(pool) == Status::kOk);
  CHECK(assigned.Outcome(second) == Status::kOk);
  // NOLINTBEGIN(bugprone-use-after-move): it is left empty.
  CHECK_THROWS_AS(graph.Outcome(second), std::invalid_argument);
  graph.Add(Append{&order, 2});
  CHECK(graph.Run(pool) == Status::kOk);
  // NOLINTEND(bugprone-use-after-move)
  CHECK(order == Iota(3));
}

TEST_CASE("A job that is empty, or whose copy throws, adds no step") {
  struct FailsToCopy {
    FailsToCopy() = default;
    FailsToCopy(const FailsToCopy& /*other*/) { throw std::runtime_error("copy"); }
    void operator()() const {}
  };
  Pool pool(1);
  Graph graph;
  CHECK_THROWS_AS(graph.Add(VoidJob()), std::invalid_argument);
  CHECK_THROWS_AS(graph.Add(static_cast<void (*)()>(nullptr)), std::invalid_argument);
  CHECK_THROWS_WITH(graph.Add(FailsToCopy()), "copy");
  CHECK(graph.Dot() == Graph().Dot());
  CHECK(graph.Run(pool) == Status::kOk);
  CHECK(pool.Stats().accepted == 0);
}

TEST_CASE("A dependency that is given twice counts once") {
  Pool pool(1);
  Ints order;
  Graph graph;
  const Step first = graph.Add(Append{&order, 0});
  const Step second = graph.Add(Append{&order, 1}).After(first, first);
  const Step third = graph.Add(Append{&order, 2});
  for (int round = 0; round < 20; ++round) {
    third.After(first, second);
    second.After(first);
    order.clear();
    CHECK(graph.Run(pool) == Status::kOk);
    CHECK(order == Iota(3));
    CHECK(CountInText(graph.Dot(), "->") == 3);
  }
}

TEST_CASE("A step of another graph is rejected, and no dependency is added") {
  constexpr const char* kStray = "jobpool: the step belongs to another graph";
  constexpr const char* kEmpty = "jobpool: the Step is empty, as no Graph::Add returned it";
  Graph graph;
  std::optional<Graph> other(std::in_place);
  const Step own = graph.Add(Nothing());
  const Step later = graph.Add(Nothing());
  const Step stray = other->Add(Nothing());
  CHECK_THROWS_WITH_AS(later.After(own, stray), kStray, std::invalid_argument);
  CHECK_THROWS_WITH_AS(graph.Outcome(stray), kStray, std::invalid_argument);
  CHECK_THROWS_WITH_AS(later.After(Step()), kEmpty, std::invalid_argument);
  CHECK_THROWS_WITH_AS(Step().After(own), kEmpty, std::invalid_argument);
  CHECK_THROWS_WITH_AS(Graph().Outcome(Step()), kEmpty, std::invalid_argument);
  CHECK(CountInText(graph.Dot(), "->") == 0);

  // The new graph probably has the old one's memory.
  const Clock::time_point before = Clock::now();
  while (Clock::now() == before) other.reset();
  other.emplace();
  CHECK_THROWS_WITH_AS(other->Add(Nothing()).After(stray), kStray, std::invalid_argument);
}

TEST_CASE("A cycle is named before any step runs") {
  Pool pool(1);
  Ints ran;
  Graph graph;
  const Step before = graph.Add(Append{&ran, 0}, "before");
  const Step link = graph.Add(Nothing(), "link");
  const Step compile = graph.Add(Nothing(), std::string_view("com\0pile\n\xFF", 10));
  const Step unnamed = graph.Add(Nothing()).After(link.After(before, compile));
  graph.Add(Nothing(), "after").After(link);
  CHECK(graph.Run(pool) == Status::kOk);

  compile.After(unnamed);
  for (int round = 0; round < 2; ++round) {
    CHECK_THROWS_WITH_AS(
        graph.Run(pool),
        R"(jobpool: the graph has a cycle: "link" -> #3 -> "com\x00pile\x0A\xFF" -> "link")",
        std::invalid_argument);
  }
  CHECK(ran.size() == 1);
  CHECK(CountInText(graph.Dot(), "->") == 5);
}

TEST_CASE("A cycle is found whichever dependency closes it") {
  Pool pool(1);
  Graph alone;
  const Step self = alone.Add(Nothing(), "self");
  self.After(self);
  CHECK_THROWS_WITH(alone.Run(pool), R"(jobpool: the graph has a cycle: "self" -> "self")");

  Graph pair;
  const Step first = pair.Add(Nothing());
  const Step second = pair.Add(Nothing());
  first.After(second);
  CHECK(pair.Run(pool) == Status::kOk);
  second.After(first);
  CHECK_THROWS_WITH(pair.Run(pool), "jobpool: the graph has a cycle: #0 -> #1 -> #0");
}

TEST_CASE("A long cycle needs no stack, and its message is short") {
  Pool pool(1);
  Graph graph;
  const int length = Rounds(1'000'000);
  const Step first = graph.Add(Nothing());
  Step last = first;
  for (int i = 1; i < length; ++i) last = graph.Add(Nothing()).After(last);
  first.After(last);
  const std::string end = "#99 -> " + std::to_string(length - 100) + " more -> #0";
  CHECK(RejectsField(end, [&] { graph.Run(pool); }));
}

TEST_CASE("A graph cannot be changed or run while it runs, but can be watched") {
  Pool pool(1);
  Graph graph;
  Step second;
  const Step first = graph.Add(Nothing());
  const VoidJob meddle = [&] {
    constexpr const char* kChanged = "jobpool: a graph cannot be changed while it runs";
    CHECK_THROWS_WITH_AS(graph.Add(Nothing()), kChanged, std::logic_error);
    CHECK_THROWS_WITH_AS(first.After(second), kChanged, std::logic_error);
    CHECK_THROWS_WITH_AS(graph.Run(pool), "jobpool: a graph cannot be run while it runs",
                         std::logic_error);
    CHECK(graph.Outcome(first) == Status::kOk);
    CHECK(graph.Outcome(second) == Status::kCancelled);
    CHECK(CountInText(graph.Dot(), "palegreen") == 1);
  };
  second = graph.Add([&] { meddle(), std::jthread(meddle).join(); }).After(first);
  CHECK(graph.Run(pool) == Status::kOk);
  CHECK(graph.Run(pool) == Status::kOk);
}

TEST_CASE("Of two threads that run one graph at once, one gets an error") {
  Pool pool(2);
  for (int round = 0; round < Rounds(100); ++round) {
    Gate rejected;
    int runs = 0;
    Graph graph;
    graph.Add([&] { rejected.Wait(), ++runs; });
    InParallel(2, [&](int /*thread*/) {
      try {
        CHECK(graph.Run(pool) == Status::kOk);
      } catch (const std::logic_error&) {
        rejected.Open();
      }
    });
    CHECK(runs == 1);
  }
}

TEST_CASE("Dot has each step with its label and outcome, and each dependency") {
  Pool pool(1);
  Graph graph;
  std::string label = "say \"a\\b\" & go";
  const Step good = graph.Add(Nothing(), label);
  label.assign(label.size(), '?');
  graph.Add(Nothing()).After(good, graph.Add(Throw{"bad"}, "two\nlines").After(good));
  CHECK_THROWS(graph.Run(pool));
  CHECK(graph.Dot() == R"(digraph {
  node [shape=box, style=filled];
  s0 [label="say \"a\\b\" &amp; go", fillcolor=palegreen];
  s1 [label="#1", fillcolor=lightgrey, style="filled,dashed"];
  s2 [label="two\n" + "lines", fillcolor=lightcoral, penwidth=3];
  s0 -> s2;
  s0 -> s1;
  s2 -> s1;
}
)");
}

}  // namespace
}  // namespace jobpool::test
