// A job that the busy workers keep passing over still gets a free worker (P4). They get through
// their work so quickly that the pool seems to need no more of them.
#include "../composing.hpp"

#include <algorithm>
#include <chrono>

namespace schedules {
namespace {

using namespace std::chrono_literals;

// Keeps every CPU busy with quick work until the other job has started, or its time is up.
class QuickWork {
 public:
  QuickWork() : rig(Options()) {}

  // Starts a job for each CPU that pushes itself again.
  void Stream(jobpool::JobQueue& queue, int priority) {
    for (std::size_t i = 0; i < CurrentRules().cpus; ++i) PushQuickJob(queue, priority);
  }

  // Leaves rows of small forks to be stolen. Two jobs take turns, so that there is never a gap.
  void ForkRows() {
    while (!Over()) {
      WaitUntil([this] { return forks_ < 20 && !forking_; });
      forking_ = true;
      int in_row = 0;
      ForkRow(60, in_row);
    }
  }

  void ExpectAStart(jobpool::JobQueue& queue, int priority,
                    std::chrono::milliseconds within = 4ms) {
    Sleep(200us);
    end_ = watch.Now() + within;
    queue.Push(Action([this] { EXPECT(!Over()), started_ = true; }), {.priority = priority});
    EXPECT(rig->WaitIdle() == Status::kOk);
  }

  const Stopwatch watch;
  MixedRig rig;

 private:
  // More CPUs would need too many steps.
  static jobpool::Options Options() {
    CurrentRules().cpus = std::min<std::size_t>(CurrentRules().cpus, 2);
    return {.workers = 8};
  }

  bool Over() const { return started_ || watch.Now() >= end_; }

  void Work(std::chrono::microseconds length) {
    if (Over()) return;
    Sleep(length);
  }

  void ForkRow(int left, int& in_row) {
    if (left == 0) {
      forking_ = false;
      return WaitUntil([&] { return in_row == 0; });
    }
    ++in_row;
    ++forks_;
    const auto rest = [&] { ForkRow(left - 1, in_row); };
    jobpool::ForkJoin(*rig, rest, [&] { --forks_, --in_row, Work(10us); });
  }

  void PushQuickJob(jobpool::JobQueue& queue, int priority) {
    const Action job = [this, &queue, priority] {
      Work(20us);
      if (!Over()) PushQuickJob(queue, priority);
    };
    queue.Push(job, {.priority = priority});
  }

  std::chrono::nanoseconds end_ = std::chrono::nanoseconds::max();
  int forks_ = 0;  // How many have yet to begin.
  bool forking_ = false;
  bool started_ = false;
};

SCENARIO(P4AJobStartsBesideAStreamOfUrgentOnes, kLarge) {
  QuickWork work;
  work.Stream(work.rig->JobQueue(), 1);
  work.ExpectAStart(work.rig->JobQueue(), 0);
}

SCENARIO(P4AJobStartsBesideAStreamInAnUrgentLane, kLarge) {
  QuickWork work;
  jobpool::Lane urgent(*work.rig, {.priority = 1});
  work.Stream(urgent.JobQueue(), 0);
  work.ExpectAStart(work.rig->JobQueue(), 0);
}

SCENARIO(P4AJobOfLowPriorityStartsBesideAStreamOfPlainOnes, kLarge) {
  QuickWork work;
  work.Stream(work.rig->JobQueue(), 0);
  work.ExpectAStart(work.rig->JobQueue(), -1);
}

SCENARIO(P4AJobStartsThoughItsLaneOwesTimeToAStream, kLarge) {
  QuickWork work;
  jobpool::Lane debtor(*work.rig);
  jobpool::Lane rival(*work.rig, {.weight = 1'000'000});
  // The debt is forgiven if the rival runs out of jobs, so it always has some queued.
  for (int i = 0; i < 2; ++i) work.Stream(rival.JobQueue(), 0);
  debtor.Submit(Action([] { Sleep(20us); })).Get();
  work.ExpectAStart(debtor.JobQueue(), 0);
}

SCENARIO(P4AJobStartsBesideAStreamOfStolenForks, kLarge) {
  QuickWork work;
  Latch begun(2);
  for (int i = 0; i < 2; ++i) work.rig.Push([&] { begun.Meeter()(), work.ForkRows(); });
  begun.Wait();
  work.ExpectAStart(work.rig->JobQueue(), 0, 2ms);  // More time would need too many steps.
}

}  // namespace
}  // namespace schedules
