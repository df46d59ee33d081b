// The command line of every pool's program: run one row, and print "figure value" lines.
#include <cstdio>
#include <cstdlib>

#include "loads/loads.hpp"
#include "machine/costs.hpp"

namespace cores {
namespace {

// The pool's threads are still alive, so nothing may be destroyed.
[[noreturn]] void Exit(int status) {
  std::fflush(stdout);
  std::_Exit(status);
}

[[noreturn]] void Misuse(const char* program) {
  std::fprintf(stderr,
               "usage: [SIM_CORES=N] [SIM_TRANSFER_NS=N] [SIM_WAKE_NS=N] %s LOAD PUSHERS JOB_NS "
               "JOBS\nloads:",
               program);
  for (const Load& load : Loads()) {
    std::fprintf(stderr, " %.*s", static_cast<int>(load.name.size()), load.name.data());
  }
  std::fputs("\n", stderr);
  Exit(2);
}

[[noreturn]] void Report(const Row& row, double nanoseconds) {
  const double per_job = nanoseconds / static_cast<double>(row.pushers * row.jobs_per_pusher);
  const double least = static_cast<double>(row.job_ns) / static_cast<double>(row.workers);
  std::printf("ns %.3f\npercent_in_jobs %.3f\n", per_job, 100 * least / per_job);
  Exit(0);
}

[[noreturn]] void Main(int argc, char** argv) {
  if (argc != 5) Misuse(argv[0]);
  const long pushers = std::atol(argv[2]);
  const long job_ns = std::atol(argv[3]);
  const long jobs = std::atol(argv[4]);
  if (Cores() < 1 || pushers < 1 || job_ns < 1 || jobs < pushers) Misuse(argv[0]);
  const Row row{static_cast<std::size_t>(Cores()), pushers, job_ns, jobs / pushers};
  for (const Load& load : Loads()) {
    if (load.name == argv[1]) Report(row, load.run(row));
  }
  Misuse(argv[0]);
}

}  // namespace
}  // namespace cores

int main(int argc, char** argv) { cores::Main(argc, argv); }
