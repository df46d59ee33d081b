// The loads on delayed jobs, written once for every pool that has them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "harness/load.hpp"
#include "harness/measure.hpp"

namespace bench {

// Expect(n) comes before n pushes, and Wait() returns when those jobs have run or been cancelled.
// CancelAll() cancels the jobs of PushCancellable one by one, in the order of their pushes.
// Forget() destroys what the caller had to keep for the jobs that have ended.
template <class P>
concept TimerPool = std::constructible_from<P, const Load&> &&
    requires(P pool, EmptyJob job, Clock::time_point due) {
  pool.Expect(std::size_t{1});
  pool.PushAt(job, due);
  pool.PushCancellable(job, due);
  pool.CancelAll();
  pool.Wait();
  pool.Forget();
};

// Spread evenly below `longest`. Every pool gets the same sequence.
class RandomDelays {
 public:
  explicit RandomDelays(Clock::duration longest) : ticks_(0, longest.count() - 1) {}

  Clock::duration Next() { return Clock::duration(ticks_(random_)); }

 private:
  std::mt19937_64 random_;  // NOLINT(cert-msc*): the default seed makes runs repeatable.
  std::uniform_int_distribution<Clock::rep> ticks_;
};

// One pass of pushing delayed jobs and then ending them.
struct TimerPass {
  Clock::duration push{};
  Clock::duration end{};
  double kib = 0;  // resident with every job waiting, apart from the harness's own

  Figures PerJobOf(std::size_t jobs, double kib_before) const {
    Figures figures = PerJob(end, jobs);
    figures["push_ns"] = Nanoseconds(push) / static_cast<double>(jobs);
    figures["bytes"] = (kib - kib_before) * 1024 / static_cast<double>(jobs);
    return figures;
  }
};

// The jobs fall due in random order, from `lead` after the first push. They do so within 10 ns for
// each job, which is faster than any pool runs them, so the time from then on is the pool's own.
TimerPass PushAndFire(TimerPool auto& pool, std::size_t jobs, Clock::duration lead) {
  Slots slots(jobs);
  RandomDelays delays(std::chrono::nanoseconds(10 * jobs));
  TimerPass pass;
  pool.Expect(jobs);
  const Clock::time_point first_due = Clock::now() + lead;
  pass.push = Time([&] {
    for (std::uint32_t& slot : slots.All()) pool.PushAt(EmptyJob{&slot}, first_due + delays.Next());
  });
  pass.kib = ProcStatus("RssAnon") - static_cast<double>(jobs * sizeof(std::uint32_t)) / 1024;
  pool.Wait();
  pass.end = Clock::now() - first_due;
  pool.Forget();
  slots.Check();
  return pass;
}

// The warm-up shows how long the pushes will take. If jobs fall due before the last is pushed, the
// two times are mixed up, so the pass is run again with a longer lead.
template <TimerPool P>
Figures DelaysFired(const Load& load) {
  const double kib_before = ProcStatus("RssAnon");
  P pool(load);
  const auto run = [&](std::size_t jobs, Clock::duration lead) {
    for (;;) {
      const TimerPass pass = PushAndFire(pool, jobs, lead);
      if (pass.push < lead) return pass;
      lead = 2 * pass.push;
    }
  };
  const TimerPass warm_up = run(load.jobs / 10 + 1, std::chrono::nanoseconds(100 * load.jobs));
  return run(load.jobs, 15 * warm_up.push).PerJobOf(load.jobs, kib_before);
}

// The jobs are due in one to two hours. Cancelling is timed until nothing is left of them.
template <TimerPool P>
Figures DelaysCancelled(const Load& load) {
  using namespace std::chrono_literals;
  const double kib_before = ProcStatus("RssAnon");
  P pool(load);
  TimerPass pass;
  for (const std::size_t jobs : {load.jobs / 10 + 1, load.jobs}) {
    std::uint32_t ran = 0;
    RandomDelays delays(1h);
    const Clock::time_point first_due = Clock::now() + 1h;
    pool.Expect(jobs);
    pass.push = Time([&] {
      for (std::size_t job = 0; job < jobs; ++job) {
        pool.PushCancellable(EmptyJob{&ran}, first_due + delays.Next());
      }
    });
    pass.kib = ProcStatus("RssAnon");
    pass.end = Time([&] {
      pool.CancelAll();
      pool.Wait();
      pool.Forget();
    });
    Require(ran == 0, "the number of cancelled jobs that ran");
  }
  return pass.PerJobOf(load.jobs, kib_before);
}

// How long after its time a job starts, when it is the pool's only one. Delays are 0.5 to 1.5 ms.
template <TimerPool P>
Figures Lateness(const Load& load) {
  using namespace std::chrono_literals;
  P pool(load);
  Settle();
  Slots slots(load.jobs);
  RandomDelays delays(1ms);
  std::vector<Clock::duration> late(load.jobs);
  double early = 0;
  for (std::size_t job = 0; job < load.jobs; ++job) {
    const Clock::time_point due = Clock::now() + 500us + delays.Next();
    const auto note = [&, job, due] {
      late[job] = Clock::now() - due;
      ++*slots.At(job);
    };
    pool.Expect(1);
    pool.PushAt(note, due);
    pool.Wait();
    pool.Forget();
    if (late[job] < Clock::duration::zero()) ++early;
  }
  slots.Check();
  Figures figures = Percentiles(late);
  figures["early"] = early;
  return figures;
}

template <TimerPool P>
Runners TimerRunners() {
  return {{Method::kDelaysFired, DelaysFired<P>},
          {Method::kDelaysCancelled, DelaysCancelled<P>},
          {Method::kLateness, Lateness<P>}};
}

}  // namespace bench
