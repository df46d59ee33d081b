// Nothing here looks at a push's status: a refused job does not run, and that fails the run.
#include <jobpool/jobpool.hpp>
#include <os/cpus.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <random>
#include <span>
#include <vector>

#include "loads/loads.hpp"

namespace cores {
namespace {

class Jobpool {
 public:
  struct Graph : jobpool::Graph {
    using Step = jobpool::Step;
    static void Connect(Step earlier, Step later) { later.After(earlier); }
  };

  explicit Jobpool(std::size_t workers) : pool_(workers, kQueueCapacity) {
    // The machine does not hide the host's files.
    if (jobpool::os::CpuCount() < workers) {
      std::fputs("warning: jobpool sees the host's cgroup quota, so this figure is wrong\n",
                 stderr);
    }
  }

  void Push(std::invocable auto job) { pool_.JobQueue().Push(job); }

  void Fork(std::invocable auto first, std::invocable auto second) {
    jobpool::ForkJoin(pool_, first, second);
  }

  void Tree(const Share& share) { ForkTree(*this, share, 0, share.size); }

  void Loop(const Share& share) {
    jobpool::For(pool_, 0L, share.size, [share](long index) { share[index](); });
  }

  void Counted(const Share& share) {
    pool_.WaitCount(share.size);
    for (long index = 0; index < share.size; ++index) {
      Push([this, job = share[index]] {
        job();
        pool_.JobDone();
      });
    }
    pool_.WaitAll();
  }

  void Grouped(const Share& share) {
    jobpool::Batch<> batch(pool_);
    for (long index = 0; index < share.size; ++index) batch.Queue(share[index]);
    batch.WaitAll();
  }

  void Futures(const Share& share) {
    std::vector<jobpool::Future<void>> futures;
    futures.reserve(static_cast<std::size_t>(share.size));
    for (long index = 0; index < share.size; ++index) futures.push_back(pool_.Submit(share[index]));
    for (jobpool::Future<void>& future : futures) future.Get();
  }

  void Nested(const Share& share) {
    pool_.Submit([&] { Nest(share, 0); }).Get();
  }

  void Run(Graph& graph) { graph.Run(pool_); }

  void Scan(std::vector<long>& numbers, std::invocable<long, long> auto add) {
    jobpool::InclusiveScan(pool_, numbers, numbers.begin(), add);
  }

  void InOwnLane(const Share& share) {
    jobpool::Lane lane(pool_, {.queue_capacity = kQueueCapacity});
    for (long index = 0; index < share.size; ++index) lane.Push(share[index]);
  }

  // The costs average 1,000, so the lane runs out of cost at about the time that its queue is full.
  void WithCosts(const Share& share) {
    jobpool::Lane lane(pool_,
                       {.queue_capacity = kQueueCapacity, .cost_capacity = 1000 * kQueueCapacity});
    for (long index = 0; index < share.size; ++index) {
      lane.Push(share[index], {.cost = static_cast<std::size_t>(500 + index * 37 % 1001)});
    }
  }

  // The keys come in no pattern, so a job often finds its key in use.
  static void PushKeyed(Jobpool& self, const Share& share) {
    constexpr std::uint64_t kKeys = 1000;
    std::minstd_rand random(static_cast<std::minstd_rand::result_type>(share.pusher + 1));
    for (long index = 0; index < share.size; ++index) {
      self.pool_.Push(share[index], {.key = random() % kKeys});
    }
  }

  static void PushWithPriorities(Jobpool& self, const Share& share) {
    for (long index = 0; index < share.size; ++index) {
      self.pool_.Push(share[index], {.priority = static_cast<int>(index % 3) - 1});
    }
  }

 private:
  void Nest(const Share& share, long index) {
    share[index]();
    jobpool::Batch<> batch(pool_);
    for (const long child : ChildrenOf(index)) {
      if (child < share.size) batch.Queue([this, share, child] { Nest(share, child); });
    }
    batch.WaitAll();
  }

  jobpool::Pool pool_;
};

}  // namespace

std::span<const Load> Loads() {
  static const std::vector<Load> loads = [] {
    std::vector<Load> all(kCommonLoads<Jobpool>.begin(), kCommonLoads<Jobpool>.end());
    all.push_back({"lanes", Waited<Jobpool, &Jobpool::InOwnLane>});
    all.push_back({"costs", Waited<Jobpool, &Jobpool::WithCosts>});
    all.push_back({"keys", Unwaited<Jobpool, Jobpool::PushKeyed>});
    all.push_back({"priorities", Unwaited<Jobpool, Jobpool::PushWithPriorities>});
    return all;
  }();
  return loads;
}

}  // namespace cores
