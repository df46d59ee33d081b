// The loads of the simulated machine, written once for every pool.
//
// A pool's adapter is made from the number of workers. Push(job) is all that the stream needs. For
// each other load it has a method that takes a Share, runs those jobs and waits for them.
#pragma once

#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "loads/ledger.hpp"
#include "machine/calls.hpp"

namespace cores {

// A pool that has a bound gets this one.
inline constexpr std::size_t kQueueCapacity = 1024;

struct Row {
  std::size_t workers;
  long pushers;
  long job_ns;
  long jobs_per_pusher;
};

// A job is one word, which every pool holds without allocating.
class Job {
 public:
  Job(long number, long nanoseconds) : word_(number << kLengthBits | nanoseconds) {}

  void operator()() const { ledger::Perform(word_ >> kLengthBits, word_ & kLengthMask); }

 private:
  static constexpr int kLengthBits = 32;
  static constexpr long kLengthMask = (1L << kLengthBits) - 1;

  long word_;
};

// One pusher's jobs. Their lengths are spread evenly from 75% to 125% of the row's, so that the
// workers do not fall into step.
struct Share {
  Job operator[](long index) const {
    return {pusher * size + index, job_ns * (75 + (index * 37 + pusher * 11) % 51) / 100};
  }

  long pusher;
  long size;
  long job_ns;
};

inline Share ShareOf(const Row& row, long pusher) {
  return {pusher, row.jobs_per_pusher, row.job_ns};
}

// Makes a pool, lets its workers fall asleep and starts the clock. The pool is never destroyed.
template <class Pool>
Pool& Begin(const Row& row) {
  Pool& pool = *new Pool(row.workers);
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  ledger::Open(row.pushers * row.jobs_per_pusher);
  return pool;
}

// Each pusher calls `kPush` with its share. Nobody asks the pool to wait, and the time ends with
// the last job.
template <class Pool, void (*kPush)(Pool&, const Share&)>
double Unwaited(const Row& row) {
  Pool& pool = Begin<Pool>(row);
  for (long pusher = 0; pusher < row.pushers; ++pusher) {
    std::thread(kPush, std::ref(pool), ShareOf(row, pusher)).detach();
  }
  return ledger::AwaitLastJob();
}

template <class Pool>
void PushEach(Pool& pool, const Share& share) {
  for (long index = 0; index < share.size; ++index) pool.Push(share[index]);
}

// A share's jobs form a binary tree, in which job `index` has these two children, if they exist.
inline std::array<long, 2> ChildrenOf(long index) { return {2 * index + 1, 2 * index + 2}; }

// A job that pushes its children.
template <class Pool>
struct Spawner {
  static void PushRoot(Pool& pool, const Share& share) { pool.Push(Spawner{&pool, share, 0}); }

  void operator()() const {
    share[index]();
    for (const long child : ChildrenOf(index)) {
      if (child < share.size) pool->Push(Spawner{pool, share, child});
    }
  }

  Pool* pool;
  Share share;
  long index;
};

// Each pusher calls the method on its share, and the time ends when all of them have returned. The
// calling thread is the first pusher.
template <class Pool, void (Pool::*kMethod)(const Share&)>
double Waited(const Row& row) {
  Pool& pool = Begin<Pool>(row);
  std::vector<std::thread> others;
  for (long pusher = 1; pusher < row.pushers; ++pusher) {
    others.emplace_back(kMethod, &pool, ShareOf(row, pusher));
  }
  (pool.*kMethod)(ShareOf(row, 0));
  for (std::thread& other : others) other.join();
  return ledger::Close();
}

// Halves [first, last) by the pool's Fork(a, b), until each job is a leaf.
template <class Pool>
void ForkTree(Pool& pool, const Share& share, long first, long last) {
  if (last - first == 1) return share[first]();
  const long middle = (first + last) / 2;
  pool.Fork([&] { ForkTree(pool, share, first, middle); },
            [&] { ForkTree(pool, share, middle, last); });
}

// The steps of a square, each after the one above it and the one to its left.
template <class Graph>
void BuildWavefront(Graph& graph, const Share& share) {
  const auto side = static_cast<std::size_t>(std::sqrt(static_cast<double>(share.size)));
  std::vector<typename Graph::Step> row(side);
  for (long index = 0; index < share.size; ++index) {
    const auto number = static_cast<std::size_t>(index);
    const std::size_t column = number % side;
    const typename Graph::Step step = graph.Add(share[index]);
    if (number >= side) Graph::Connect(row[column], step);
    if (column != 0) Graph::Connect(row[column - 1], step);
    row[column] = step;
  }
}

// One step, then all but one of the others side by side, and then that one.
template <class Graph>
void BuildFan(Graph& graph, const Share& share) {
  const typename Graph::Step first = graph.Add(share[0]);
  if (share.size == 1) return;
  const typename Graph::Step last = graph.Add(share[share.size - 1]);
  for (long index = 1; index < share.size - 1; ++index) {
    const typename Graph::Step step = graph.Add(share[index]);
    Graph::Connect(first, step);
    Graph::Connect(step, last);
  }
}

// Each pusher runs a graph of its own, which is built before the clock starts.
template <class Pool, void (*kBuild)(typename Pool::Graph&, const Share&)>
double Graphs(const Row& row) {
  auto& graphs = *new std::vector<typename Pool::Graph>(static_cast<std::size_t>(row.pushers));
  long pusher = 0;
  for (auto& graph : graphs) kBuild(graph, ShareOf(row, pusher++));
  Pool& pool = Begin<Pool>(row);
  std::vector<std::thread> others;
  for (auto& graph : std::span(graphs).subspan(1)) others.emplace_back([&] { pool.Run(graph); });
  pool.Run(graphs.front());
  for (std::thread& other : others) other.join();
  return ledger::Close();
}

// Each pusher takes the prefix sums of its own numbers. The jobs are the additions that a serial
// scan makes. A parallel one makes nearly twice as many, so its share is about half at best.
template <class Pool>
double Scans(const Row& row) {
  const auto size = static_cast<std::size_t>(row.jobs_per_pusher);
  std::vector<std::vector<long>> all(static_cast<std::size_t>(row.pushers),
                                     std::vector<long>(size, 1));
  Pool& pool = Begin<Pool>({row.workers, row.pushers, row.job_ns, 0});
  const auto scan = [&pool, job_ns = row.job_ns](std::vector<long>& numbers) {
    pool.Scan(numbers, [job_ns](long a, long b) { return Compute(job_ns), a + b; });
  };
  std::vector<std::thread> others;
  for (auto& numbers : std::span(all).subspan(1)) others.emplace_back(scan, std::ref(numbers));
  scan(all.front());
  for (std::thread& other : others) other.join();
  const double nanoseconds = ledger::Close();
  for (const auto& numbers : all) {
    long sum = 0;
    for (const long written : numbers) {
      if (written != ++sum) std::abort();
    }
  }
  return nanoseconds;
}

struct Load {
  std::string_view name;
  // It returns the virtual nanoseconds that the row took.
  double (*run)(const Row& row);
};

template <class Pool>
inline constexpr std::array kStreamOnly{Load{"stream", Unwaited<Pool, PushEach<Pool>>}};

template <class Pool>
inline constexpr std::array kCommonLoads{
    Load{"stream", Unwaited<Pool, PushEach<Pool>>},
    Load{"fork-join", Waited<Pool, &Pool::Tree>},
    Load{"for", Waited<Pool, &Pool::Loop>},
    Load{"wait-count", Waited<Pool, &Pool::Counted>},
    Load{"batch", Waited<Pool, &Pool::Grouped>},
    Load{"futures", Waited<Pool, &Pool::Futures>},
    Load{"spawning", Unwaited<Pool, Spawner<Pool>::PushRoot>},
    Load{"nested", Waited<Pool, &Pool::Nested>},
    Load{"wavefront", Graphs<Pool, BuildWavefront>},
    Load{"fan", Graphs<Pool, BuildFan>},
    Load{"scan", Scans<Pool>},
};

// Each pool's program defines this: the loads that it can run.
std::span<const Load> Loads();

}  // namespace cores
