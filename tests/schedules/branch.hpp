// Branches of a fork, with books kept on them as on a Rig's jobs.
#pragma once

#include "rig.hpp"

#include <functional>
#include <stop_token>
#include <utility>

namespace schedules {

using Body = std::function<void()>;

class Branch {
 public:
  explicit Branch(Body body = [] {}) {
    record_.body = [body = std::move(body)](const std::stop_token& /*token*/) { body(); };
  }

  void operator()() {
    EXPECT(!Began());
    RunRecorded(record_, {});
  }
  bool Began() const { return record_.runs != 0; }

 private:
  Record record_;
};

// A ForkJoin. If that returns, each branch must have been called once.
inline void Fork(
    jobpool::Pool& pool, Body first = [] {}, Body second = [] {}) {
  Branch left(std::move(first)), right(std::move(second));
  jobpool::ForkJoin(pool, left, right);
  EXPECT(left.Began() && right.Began());
}

// The same, but `first` waits until another thread has stolen `second`.
inline void ForkApart(
    jobpool::Pool& pool, const Body& first = [] {}, const Body& second = [] {}) {
  Latch stolen;
  Fork(
      pool, [&] { stolen.Wait(), first(); }, [&] { stolen.CountDown(), second(); });
}

// Splits in two, down to 2^depth leaves.
inline void Tree(jobpool::Pool& pool, int depth, const Body& leaf) {
  if (depth == 0) return leaf();
  const Body half = [&] { Tree(pool, depth - 1, leaf); };
  Fork(pool, half, half);
}

// Has a worker run `body` once `gate` opens. An exhaustive search skips its getting there.
inline void StartJob(Rig& rig, const Latch& gate, Body body) {
  CurrentRules().searching = false;
  const int goal = rig.Ran() + 1;
  EXPECT(rig.Push(Body([&gate, body = std::move(body)] { gate.Wait(), body(); })) == Status::kOk);
  WaitUntil([&] { return rig.Ran() == goal; });
  Settle();
  CurrentRules().searching = true;
}

// Has a worker call `body`, and waits for the pool to be idle.
inline void OnAWorker(Rig& rig, Body body) {
  Latch gate;
  StartJob(rig, gate, std::move(body));
  gate.CountDown();
  rig->WaitIdle();
}

}  // namespace schedules
