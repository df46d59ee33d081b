// Forks and loops: the deques, their wake-ups, and that a wait runs nothing unrelated (P17).
#include "../branch.hpp"
#include "../fiber.hpp"
#include "../rig.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace schedules {
namespace {

using namespace std::chrono_literals;

// The int that `body` throws, or 0.
int Thrown(const Body& body) {
  try {
    body();
  } catch (const int number) {
    return number;
  }
  return 0;
}

void Loop(Rig& rig, int count, const std::function<void(int)>& body, std::stop_token stop = {}) {
  jobpool::For(*rig, 0, count, body, {.stop = std::move(stop)});
}

SCENARIO(P4AForkRacesTheLastWorkerGoingToSleep, kSmall) {
  Latch gate;
  Rig rig(2, 1);
  rig.Occupy(1, gate);
  StartJob(rig, gate, [&] { ForkApart(*rig); });
  gate.CountDown();
  rig->WaitIdle();
}

// The first fork leaves the deque announced, so the owner takes no lock for the second unless a
// thief has given up in between.
SCENARIO(P4AForkRacesAThiefThatGivesUp, kSmall) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] { Fork(*rig), ForkApart(*rig); });
}

SCENARIO(P4AForkFollowsOneThatWasStolen, kSmall) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] { ForkApart(*rig), ForkApart(*rig); });
}

SCENARIO(P4AForkReachesAWorkerThatHasPlainJobsToGoOnWith, kLarge) {
  Latch fork, first, second;
  Rig rig(2, 8);
  StartJob(rig, fork, [&] {
    ForkApart(
        *rig, [] {}, [&] { EXPECT(rig.Ran() == 3); });
  });
  rig.Occupy(1, first);
  rig.Push(second.Waiter());
  rig.Push();
  first.CountDown();
  Settle();
  fork.CountDown();
  Settle();
  second.CountDown();
  rig->WaitIdle();
}

SCENARIO(P4LeavesMeet, kLarge) {
  Latch meeting(4);
  Rig rig(4, 0);
  OnAWorker(rig, [&] { Tree(*rig, 2, meeting.Meeter()); });
}

// One is for the owner's next fork, and one for the first that the stolen branch will make.
SCENARIO(P4AThiefWakesTwoWorkersBeforeItRunsItsBranch, kLarge) {
  Rig rig(4, 0);
  const Body stolen = [&] { EXPECT(rig.Awake() >= std::min<std::size_t>(CurrentRules().cpus, 4)); };
  OnAWorker(rig, [&] {
    ForkApart(
        *rig, [] {}, stolen);
  });
}

SCENARIO(P4AForkGrowsAnElasticPool, kSmall) {
  Rig rig({.workers = 2, .min_workers = 0, .idle_timeout = std::chrono::nanoseconds::max()});
  OnAWorker(rig, [&] { ForkApart(*rig); });
}

SCENARIO(P4ALoopGrowsAnElasticPoolThatIsShrinking, kLarge) {
  Rig rig({.workers = 3, .min_workers = 0, .idle_timeout = 1ms});
  rig.has_other_jobs = true;
  for (int round = 0; round < 2; ++round) {
    Latch meeting(3);
    Loop(rig, 3, [&](int) { Branch(meeting.Meeter())(); });
    Sleep(1ms);
  }
}

SCENARIO(P17AStealRacesATakeBack, kSmall) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] {
    bool ended = false;
    Fork(
        *rig, [] {}, [&] { Step(), ended = true; });
    EXPECT(ended);
  });
}

SCENARIO(P10P17ATreeRunsEachLeafOnceAndThePoolThenSleeps, kLarge) {
  Rig rig(3, 1);
  int leaves = 0;
  OnAWorker(rig, [&] {
    Tree(*rig, 3, [&] { Step(), ++leaves; });
    EXPECT(leaves == 8);
  });
  // The dispatcher may look twice more. Settle lets it set each timer before the time passes.
  for (int look = 0; look < 2; ++look) {
    Settle();
    Sleep(1ms);
  }
  Settle();
  EXPECT(!AnyTimerSet() && rig.Awake() == 0);
}

SCENARIO(P17AJoinerHelpsItsThief, kSmall) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] {
    ForkApart(
        *rig, [] {}, [&] { ForkApart(*rig); });
  });
}

// Each in turn is the other's only possible thief.
SCENARIO(P17TwoWorkersHelpEachOtherInTurn, kLarge) {
  Rig rig(2, 1);
  std::function<void(int)> descend = [&](int left) {
    if (left != 0)
      ForkApart(
          *rig, [] {}, [&] { descend(left - 1); });
  };
  OnAWorker(rig, [&] { descend(4); });
}

SCENARIO(P17AJoinerRunsNoOtherJobOrFork, kLarge) {
  Latch other, thief;
  Rig rig(3, 4);
  std::optional<ThreadId> joiner;
  const Body unrelated = [&] { EXPECT(joiner != ThisThread()); };
  StartJob(rig, other, [&] { Fork(*rig, thief.Waiter(), unrelated); });
  rig.Push(Body([&] {
    joiner = ThisThread();
    ForkApart(
        *rig, [] {},
        [&] {
          rig.Push(unrelated);
          other.CountDown();
          Settle();
          thief.CountDown();
        });
    joiner.reset();
  }));
  rig->WaitIdle();
}

SCENARIO(P8TheFirstBranchThrows, kSmall) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] {
    bool running = false;
    const Body second = [&] { running = true, Step(), running = false; };
    EXPECT(Thrown([&] {
             Fork(
                 *rig, [] { throw 1; }, second);
           }) == 1 &&
           !running);
  });
  EXPECT(rig.Errors() == 0);
}

SCENARIO(P8TheSecondBranchThrows, kSmall) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] {
    EXPECT(Thrown([&] {
             Fork(
                 *rig, [] {}, [] { throw 2; });
           }) == 2);
  });
  EXPECT(rig.Errors() == 0);
}

SCENARIO(P8BothBranchesThrowAndTheEarlierIsRethrown, kLarge) {
  int reported = 0;
  Rig rig({.workers = 2, .on_error = [&](const std::exception_ptr& error) {
             reported += Thrown([&] { std::rethrow_exception(error); });
           }});
  const Body early = [] { throw 1; };
  const Body late = [] { Settle(), throw 10; };
  OnAWorker(rig, [&] {
    EXPECT(Thrown([&] { ForkApart(*rig, early, late); }) == 1 && reported == 10);
    EXPECT(Thrown([&] { ForkApart(*rig, late, early); }) == 1 && reported == 20);
    EXPECT(Thrown([&] { ForkApart(*rig, early, early); }) == 1 && reported == 21);
  });
}

SCENARIO(P8EachExceptionOfALoopIsHeardOnce, kLarge) {
  Rig rig(3, 1);
  OnAWorker(rig, [&] {
    int thrown = 0;
    EXPECT(Thrown([&] { Loop(rig, 6, [&](int i) { i % 2 == 0 ? Step() : throw ++thrown; }); }) > 0);
    EXPECT(rig.Errors() == thrown - 1);
  });
}

SCENARIO(P8AStolenBranchEndsItsThread, kLarge) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] {
    EXPECT(Throws<std::runtime_error>([&] {
      ForkApart(
          *rig, [] {}, EndThread);
    }));
    ForkApart(*rig);
  });
}

SCENARIO(P8P17AnOwnerThatEndsItsThreadWaitsForItsThief, kLarge) {
  Rig rig(2, 1);
  OnAWorker(rig, [&] {
    ForkApart(*rig, EndThread, [&] {
      Settle();
      EXPECT(rig.Errors() == 0);
      throw 1;
    });
  });
  EXPECT(rig.Errors() == 2);
}

// The owner is the only possible thief of its thief's fork. It gives that part back as its thread
// unwinds, while the thief may be looking for a part of the part, with the two locks in turn.
SCENARIO(P8P17APartThatAnOwnerHelpsWithEndsItsThread, kLarge) {
  Rig rig(2, 1);
  bool thief_heard = false;
  OnAWorker(rig, [&] {
    ForkApart(
        *rig, [] {},
        [&] {
          thief_heard = Throws<std::runtime_error>([&] {
            ForkApart(
                *rig, [] {}, EndThread);
          });
        });
    Fail("the owner outlived the end of its thread");
  });
  EXPECT(thief_heard && rig.Errors() == 1);
}

SCENARIO(P6ReleaseRacesAFork, kSmall) {
  Latch gate;
  Rig rig(2, 1);
  StartJob(rig, gate, [&] { ForkApart(*rig); });
  gate.CountDown();
  rig.Release();
}

SCENARIO(P6CancelRacesAFork, kLarge) {
  Latch gate;
  Rig rig(2, 1);
  StartJob(rig, gate, [&] { ForkApart(*rig); });
  gate.CountDown();
  rig->Cancel();
  rig->WaitIdle();
}

SCENARIO(P6ALoopIsWholeOrSaysWhyNot, kLarge) {
  Rig rig(2, 1);
  rig.has_other_jobs = true;
  std::stop_source source;
  const Thread canceller([&] { Mishap() ? rig->Cancel() : void(source.request_stop()); });
  const Thread releaser([&] { Step(), rig->Release(); });
  std::array<int, 4> visits{};
  const bool stopped = Throws<jobpool::Error>([&] {
    Loop(
        rig, 4, [&](int i) { Step(), ++visits.at(static_cast<std::size_t>(i)); },
        source.get_token());
  });
  EXPECT(stopped != (visits == std::array{1, 1, 1, 1}));
}

SCENARIO(P2TuneDownRacesAFork, kSmall) {
  Latch gate;
  Rig rig(2, 1);
  StartJob(rig, gate, [&] { Fork(*rig); });
  gate.CountDown();
  rig->Tune(1);
  rig->WaitIdle();
}

SCENARIO(P4TuneUpReachesAWaitingFork, kSmall) {
  Latch gate;
  Rig rig(1, 1);
  StartJob(rig, gate, [&] { ForkApart(*rig); });
  gate.CountDown();
  rig->Tune(2);
  rig->WaitIdle();
}

SCENARIO(P2TuneRacesTwoTrees, kLarge) {
  Rig rig({.workers = 3, .min_workers = 1, .queue_capacity = 2, .idle_timeout = 1ms});
  for (int i = 0; i < 2; ++i) rig.Push(Body([&] { Tree(*rig, 2, [] { Step(); }); }));
  for (const std::size_t workers : {1U, 4U, 2U}) rig->Tune(workers);
  rig.Release();
}

}  // namespace
}  // namespace schedules
