// Graphs: how runners pass steps to each other, come and go, and end a run.
#include "../branch.hpp"
#include "../composing.hpp"
#include "../fiber.hpp"
#include "graph/ready_steps.hpp"

#include <array>
#include <cstddef>
#include <list>
#include <set>
#include <stdexcept>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;

// A graph with books kept on its steps. Each reads what its dependencies wrote.
class TrackedGraph {
 public:
  struct Entry {
    Branch branch;
    jobpool::Step step{};
    Checked<bool> succeeded{};
  };

  Entry* Add(
      Body body = [] {}, const std::vector<Entry*>& after = {}) {
    Entry& entry = entries_.emplace_back(Entry{Branch(std::move(body))});
    entry.step = graph.Add(Body([&entry, after] {
      for (const Entry* earlier : after) EXPECT(earlier->succeeded.Get());
      entry.branch();
      entry.succeeded.Set(true);
    }));
    for (const Entry* earlier : after) entry.step.After(earlier->step);
    return &entry;
  }

  // A run in which every step must succeed.
  void RunWhole(jobpool::Where where) {
    EXPECT(graph.Run(where) == Status::kOk);
    for (const Entry& entry : entries_) EXPECT(entry.succeeded.Get());
  }

  jobpool::Graph graph;

 private:
  std::list<Entry> entries_;
};

// Adds two steps, of which the run's own thread gets the first and a helper the second.
std::array<TrackedGraph::Entry*, 2> AddApart(TrackedGraph& steps, Latch& taken, const Body& own,
                                             const Body& helpers) {
  return {steps.Add([&taken, own] { taken.Wait(), own(); }),
          steps.Add([&taken, helpers] { taken.CountDown(), helpers(); })};
}

SCENARIO(OrderAGraphsStepSeesBothItsDependencies, kSmall) {
  Latch taken;
  TrackedGraph steps;
  const auto [left, right] = AddApart(
      steps, taken, [] {}, [] {});
  steps.Add([] {}, {left, right});
  Rig rig(2, 1);
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

SCENARIO(OrderAGraphsReadyStepPassesToItsTaker, kSmall) {
  jobpool::detail::StepNode node;
  jobpool::detail::ReadySteps ready(1);
  Checked<int> input;
  bool taken = false;
  const auto take = [&] {
    if (ready.Take().step == nullptr) return;
    EXPECT(input.Get() == 1 && !std::exchange(taken, true));
  };
  Thread first(take), second(take);
  input.Set(1);
  ready.Push(std::array{&node});
  first.Join(), second.Join();
  take();
  EXPECT(taken && ready.Size() == 0);
}

// Each thread's job is constructed in a change, and reads what the other's wrote there.
SCENARIO(OrderAGraphPassesFromOneThreadToTheNext, kSmall) {
  struct CountsCopies {
    explicit CountsCopies(Checked<int>& count) : copies(count) {}
    CountsCopies(const CountsCopies& other) : copies(other.copies) { copies.Set(copies.Get() + 1); }
    void operator()() const {}
    Checked<int>& copies;
  };
  Checked<int> copies;
  jobpool::Graph graph;
  graph.Add([] {});
  int rejected = 0;
  const auto add = [&] {
    if (Throws<std::logic_error>([&] { graph.Add(CountsCopies(copies)); })) ++rejected;
  };
  Thread other(add);
  add();
  other.Join();
  EXPECT(rejected < 2 && copies.Get() == 2 - rejected);
}

SCENARIO(TwoThreadsRunOneGraph, kLarge) {
  Checked<int> runs;
  jobpool::Graph graph;
  graph.Add([&] { runs.Set(runs.Get() + 1); });
  MixedRig rig({.workers = 2});
  int rejected = 0;
  const auto run = [&] {
    if (Throws<std::logic_error>([&] { graph.Run(*rig); })) ++rejected;
  };
  Thread other(run);
  run();
  other.Join();
  EXPECT(rejected < 2 && runs.Get() == 2 - rejected);
}

SCENARIO(P17AGraphsEndRacesAHelpersArrival, kSmall) {
  TrackedGraph steps;
  steps.Add(), steps.Add();
  Rig rig(2, 1);
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

// Either thread may make the last two steps ready, while the other is falling asleep or leaving.
SCENARIO(P4AGraphsReadyStepRacesAnIdleRunner, kSmall) {
  Latch taken, meeting(2);
  TrackedGraph steps;
  const auto [left, right] = AddApart(
      steps, taken, [] {}, [] {});
  for (int i = 0; i < 2; ++i) steps.Add(meeting.Meeter(), {left, right});
  Rig rig(2, 1);
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

SCENARIO(P4AGraphsReadyStepWakesASleepingRunner, kLarge) {
  Latch taken, meeting(2);
  TrackedGraph steps;
  const auto [own, helpers] = AddApart(
      steps, taken, [] {}, Settle);
  for (int i = 0; i < 2; ++i) steps.Add(meeting.Meeter(), {helpers});
  Rig rig(2, 1);
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

SCENARIO(P4AGraphsStepsMeetTimeAfterTime, kLarge) {
  std::array meetings{Latch(4), Latch(4), Latch(4)};
  TrackedGraph steps;
  std::vector<TrackedGraph::Entry*> before;
  for (Latch& meeting : meetings) {
    std::vector<TrackedGraph::Entry*> row(4);
    for (auto& entry : row) entry = steps.Add(meeting.Meeter(), before);
    before = row;
  }
  Rig rig(4, 0);
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

SCENARIO(P17AGraphsIdleRunnerHelpsWithAStepsFork, kLarge) {
  Latch taken;
  Rig rig(2, 1);
  TrackedGraph steps;
  AddApart(
      steps, taken, [] {}, [&] { ForkApart(*rig); });
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

// The first runner is idle, but may be stuck in a fork of its helper's step when two more steps
// become ready. A free worker must then come for the second.
SCENARIO(P4AGraphDoesNotCountOnARunnerThatIsHelping, kLarge) {
  Latch started(3), forked, meeting(3);
  Rig rig(4, 0);
  TrackedGraph steps;
  steps.Add(started.Meeter());
  steps.Add([&] {
    started.Meeter()();
    ForkApart(*rig, meeting.Waiter(), [&] { forked.CountDown(), meeting.Meeter()(); });
  });
  TrackedGraph::Entry* const gate = steps.Add([&] { started.Meeter()(), forked.Wait(); });
  for (int i = 0; i < 2; ++i) steps.Add(meeting.Meeter(), {gate});
  // With one worker held back until then, only an idle runner can steal the fork.
  Latch hold;
  rig.Occupy(1, hold);
  Thread release([&] {
    Settle();
    hold.CountDown();
  });
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

SCENARIO(AGraphsIdleHelperGivesItsWorkerBack, kLarge) {
  Latch taken, job_ran;
  Rig rig(2, 1);
  TrackedGraph steps;
  const auto push_and_wait = [&] { rig.Push([&] { job_ran.CountDown(); }), job_ran.Wait(); };
  AddApart(steps, taken, push_and_wait, [] {});
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
}

// Two threads take turns to be idle while the other has forks on offer.
SCENARIO(AGraphsRunnersDoNotPileUpOnAThread, kLarge) {
  std::array<std::set<const void*>, kMostThreads> frames;
  const Body note_frame = [&] { frames.at(ThisThread()).insert(__builtin_frame_address(0)); };
  Latch taken;
  TrackedGraph steps;
  TrackedGraph::Entry* last = AddApart(
      steps, taken, [] {}, [] {})[1];
  for (int round = 0; round < 6; ++round) {
    for (int i = 0; i < 3; ++i) steps.Add(note_frame, {last});
    last = steps.Add(note_frame, {last});
  }
  Rig rig(2, 1);
  OnAWorker(rig, [&] { steps.RunWhole(*rig); });
  for (const auto& own : frames) EXPECT(own.size() <= 1);
}

// Three chains of ten seconds, run by the first runner, its helper, and that one's helper. Only the
// last can free a worker, and its chain goes on beside the others once the urgent job has ended.
SCENARIO(P15AGraphsHelperGivesWayToAnUrgentJobAndIsReplaced, kLarge) {
  TrackedGraph steps;
  const auto add_chain = [&](std::vector<TrackedGraph::Entry*> last) {
    for (int i = 0; i < 10; ++i) last = {steps.Add([] { Sleep(1s); }, last)};
  };
  add_chain({});
  TrackedGraph::Entry* const split = steps.Add();
  add_chain({split}), add_chain({split});
  MixedRig rig({.workers = 3});
  const Stopwatch watch;
  const jobpool::Future<void> run = Begin(*rig, [&] { steps.RunWhole(*rig); });
  Sleep(2500ms);
  const Sent urgent = rig.Send({.priority = 100});
  // The helper's first look is without the lock, and the model would let that be stale for ever.
  Settle();
  EXPECT(urgent.Wait() == Status::kOk && watch.Now() < 4s);
  Settle();
  EXPECT(run.Wait() == Status::kOk && watch.Now() < 12s);
}

SCENARIO(P2AGraphKeepsToItsLane, kLarge) {
  int inside = 0;
  TrackedGraph steps;
  for (int i = 0; i < 5; ++i) steps.Add([&] { EXPECT(++inside <= 2), Step(), --inside; });
  MixedRig rig({.workers = 4});
  jobpool::Lane lane(*rig, {.workers = 2});
  steps.RunWhole(lane);
}

SCENARIO(P8TwoStepsOfAGraphThrow, kLarge) {
  Latch both(2);
  TrackedGraph steps;
  const Body fail = [&] { both.Meeter()(), throw 1; };
  const TrackedGraph::Entry* const left = steps.Add(fail);
  const TrackedGraph::Entry* const right = steps.Add(fail);
  Rig rig(2, 1);
  OnAWorker(rig, [&] { EXPECT(Throws<int>([&] { steps.graph.Run(*rig); })); });
  EXPECT(rig.Errors() == 1);
  EXPECT(steps.graph.Outcome(left->step) == Status::kFailed);
  EXPECT(steps.graph.Outcome(right->step) == Status::kFailed);
}

SCENARIO(P8AGraphsStepEndsItsThread, kLarge) {
  for (const bool is_helpers : {true, false}) {
    Latch taken;
    TrackedGraph steps;
    const Body nothing = [] {};
    const auto [left, right] =
        AddApart(steps, taken, is_helpers ? nothing : EndThread, is_helpers ? EndThread : nothing);
    const TrackedGraph::Entry* const last = steps.Add(nothing, {left, right});
    Rig rig(2, 1);
    OnAWorker(rig, [&] { steps.graph.Run(*rig); });
    EXPECT(rig.Errors() == 1 && !last->branch.Began());
    EXPECT(steps.graph.Outcome((is_helpers ? right : left)->step) == Status::kFailed);
  }
}

SCENARIO(P8AGraphsStepThatEndsItsThreadStopsTheOthers, kLarge) {
  Latch taken;
  jobpool::Graph graph;
  graph.Add([&] { taken.Wait(), EndThread(); });
  graph.Add([&](const std::stop_token& token) { taken.CountDown(), WaitForStop(token); });
  Rig rig(2, 1);
  OnAWorker(rig, [&] { graph.Run(*rig); });
  EXPECT(rig.Errors() == 1);
}

SCENARIO(P8AGraphsIdleRunnerEndsItsThreadInAStepsFork, kLarge) {
  Latch taken;
  Rig rig(2, 1);
  TrackedGraph steps;
  const Body nothing = [] {};
  AddApart(steps, taken, nothing, [&] { ForkApart(*rig, nothing, EndThread); });
  OnAWorker(rig, [&] { steps.graph.Run(*rig); });
  EXPECT(rig.Errors() == 2);
}

SCENARIO(P6CancelRacesAGraph, kLarge) {
  jobpool::Graph graph;
  const auto until_stopped = [](const std::stop_token& token) { WaitForStop(token); };
  const jobpool::Step last = graph.Add([] { Fail("a step began after the Cancel"); });
  last.After(graph.Add(until_stopped), graph.Add(until_stopped));
  MixedRig rig({.workers = 2});
  Thread canceller([&] { rig->Cancel(); });
  const Status status = graph.Run(*rig);
  EXPECT(status == Status::kCancelled || status == Status::kClosed);
}

}  // namespace
}  // namespace schedules
