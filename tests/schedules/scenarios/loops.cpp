// Loops whose threads are counted, and the short way in for a caller that helps.
#include "../branch.hpp"
#include "../composing.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace schedules {
namespace {

using namespace std::chrono_literals;

// Runs `body` for each index in two slots, whose scratch space is checked for races.
void InTwoSlots(jobpool::Pool& pool, std::size_t count, const Body& body) {
  std::array<Checked<int>, 2> visits;
  const auto run = [&](std::size_t begin, std::size_t end, std::size_t slot) {
    for (; begin < end; ++begin) body(), visits.at(slot).Set(visits.at(slot).Get() + 1);
  };
  jobpool::ForRange(pool, 0, count, run, {.workers = 2});
  EXPECT(visits[0].Get() + visits[1].Get() == static_cast<int>(count));
}

SCENARIO(P17ATeamRunsEachElementOnceInSlotsOfItsOwn, kLarge) {
  MixedRig rig({.workers = 3});
  Begin(*rig, [&] { InTwoSlots(*rig, 4, [] { Step(); }); }).Get();
}

// The scan keeps its carries in these, so the scheduler sees each access to one.
struct CheckedSum {
  explicit CheckedSum(int given = 0) : value(given) {}
  CheckedSum(const CheckedSum&) = default;
  CheckedSum& operator=(const CheckedSum& other) {
    value.Set(other.value.Get());
    return *this;
  }

  Checked<int> value;
};

SCENARIO(OrderAScansCarryReachesTheThreadWithTheNextBlock, kLarge) {
  const std::vector<CheckedSum> terms(4, CheckedSum(1));
  std::vector<CheckedSum> sums(terms.size());
  MixedRig rig({.workers = 2});
  const auto add = [](const CheckedSum& left, const CheckedSum& right) {
    Step();
    return CheckedSum(left.value.Get() + right.value.Get());
  };
  Begin(*rig, [&] { jobpool::InclusiveScan(*rig, terms, sums.begin(), add, {.grain = 1}); }).Get();
  for (std::size_t i = 0; i < sums.size(); ++i)
    EXPECT(sums[i].value.Get() == static_cast<int>(i) + 1);
}

SCENARIO(P4ATeamFillsItsSlots, kLarge) {
  Latch meeting(2);
  MixedRig rig({.workers = 3, .min_workers = 0});
  const TimersAllowed until_the_look;
  Begin(*rig, [&] { InTwoSlots(*rig, 2, meeting.Meeter()); }).Get();
}

SCENARIO(P15ATeamsMemberGivesWayAndComesBack, kLarge) {
  MixedRig rig({.workers = 2});
  const Stopwatch watch;
  const jobpool::Future<void> loop = Begin(*rig, [&] { InTwoSlots(*rig, 40, [] { Sleep(1s); }); });
  Sleep(2500ms);
  const Sent urgent = rig.Send({.priority = 100});
  // The helper's first look is without the lock, and the model would let that be stale for ever.
  Settle();
  EXPECT(urgent.Wait() == Status::kOk && watch.Now() < 4s);
  Settle();  // The same goes for the news that the helper has left.
  EXPECT(loop.Wait() == Status::kOk && watch.Now() < 24s);
}

// Cuts between words make three pieces of these bits, though only two grains would fit.
SCENARIO(P17ALoopOverBitsKeepsToItsWorkers, kLarge) {
  MixedRig rig({.workers = 3});
  const Stopwatch time_passes_only_in_sleeps;
  const TimersAllowed until_the_look;
  std::vector<bool> bits(194);
  bits[0] = bits[64] = bits[128] = true;
  int running = 0;
  const auto visit = [&](bool is_slow) {
    EXPECT(++running <= 2);
    if (is_slow) Sleep(1s);
    --running;
  };
  Begin(*rig, [&] { jobpool::ForEach(*rig, bits, visit, {.grain = 2, .workers = 2}); }).Get();
}

SCENARIO(P15AHelperEndsItsGrainBeforeItGivesWay, kLarge) {
  MixedRig rig({.workers = 2});
  const Stopwatch time_passes_only_in_sleeps;
  const TimersAllowed until_the_look;
  std::array<std::size_t, 8> workers{};
  const auto visit = [&](std::size_t i) { workers.at(i) = rig->WorkerIndex().value(), Sleep(1s); };
  const jobpool::Future<void> loop =
      Begin(*rig, [&] { jobpool::For(*rig, 0, workers.size(), visit, {.grain = 4}); });
  Sleep(1500ms);
  const Sent urgent = rig.Send({.priority = 100});
  EXPECT(loop.Wait() == Status::kOk && workers[4] == workers[7]);
}

SCENARIO(P17ATeamsReductionIsGroupedAsAnyOther, kLarge) {
  MixedRig rig({.workers = 3});
  const std::vector<std::string> words = {"a", "b", "c", "d"};
  const auto join = [](const std::string& a, const std::string& b) {
    return Step(), "(" + a + b + ")";
  };
  Begin(*rig, [&] {
    EXPECT(jobpool::Reduce(*rig, words, std::string(), join, {.workers = 2}) == "(((a)b)(cd))");
  }).Get();
}

// No time passes in its elements, so the loop is quick. The owner waits in its first long chunk
// until the thief has begun the second half, and the thief waits there for the owner to come.
SCENARIO(P17AnOwnerAndItsThiefMeetInAQuickLoop, kLarge) {
  Latch gate, thief_began, owner_came;
  MixedRig rig({.workers = 2});
  const Stopwatch time_passes_only_in_sleeps;
  rig.Occupy(1, gate);
  const bool turns_slow = Mishap();
  std::array<Checked<int>, 34> visits;
  const auto visit = [&](std::size_t i) {
    if (i == 1) gate.CountDown(), thief_began.Wait();
    if (i == 17) thief_began.CountDown(), turns_slow ? Sleep(1s) : owner_came.Wait();
    if (i == visits.size() - 1) owner_came.CountDown();
    visits.at(i).Set(visits.at(i).Get() + 1);
  };
  Begin(*rig, [&] { jobpool::For(*rig, 0, visits.size(), visit); }).Get();
  EXPECT(std::ranges::all_of(visits, [](Checked<int>& count) { return count.Get() == 1; }));
}

// The thief of one call may still be on its way back, and must count as free meanwhile.
SCENARIO(P4P5ACallersCallsFollowEachOther, kLarge) {
  const TimersAllowed until_the_look;
  MixedRig rig({.workers = 2, .queue_capacity = 0, .callers_help = true});
  for (int call = 0; call < 2; ++call) {
    ForkApart(
        *rig, [] {}, [] { Step(); });
    EXPECT(rig->Running() == 0);
  }
  Latch meeting(2);
  for (int job = 0; job < 2; ++job) EXPECT(rig->TryPush(meeting.Meeter()) == Status::kOk);
  rig->WaitIdle();
}

SCENARIO(P2P6ACallersCallRacesAPushAndARelease, kLarge) {
  const TimersAllowed until_the_look;
  MixedRig rig({.workers = 1, .queue_capacity = 0, .callers_help = true});
  bool is_running = false;
  bool is_released = false;
  const Body work = [&] {
    EXPECT(!std::exchange(is_running, true));
    Step();
    EXPECT(std::exchange(is_running, false) && !is_released);
  };
  const Thread other([&] { rig->Push(work), rig->Release(), is_released = true; });
  const bool closes = Mishap();
  if (closes) rig->Close();
  EXPECT(Throws<jobpool::Error>([&] { jobpool::ForkJoin(*rig, work); }) || !closes);
}

}  // namespace
}  // namespace schedules
