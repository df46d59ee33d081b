// Nothing here looks at a push's status: a refused job does not run, and that fails the run.
#include <jobpool/jobpool.hpp>
#include <os/cpus.hpp>

#include <concepts>
#include <cstddef>
#include <cstdio>
#include <span>

#include "loads/loads.hpp"

namespace cores {
namespace {

class Jobpool {
 public:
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

 private:
  jobpool::Pool pool_;
};

}  // namespace

std::span<const Load> Loads() { return kEveryLoad<Jobpool>; }

}  // namespace cores
