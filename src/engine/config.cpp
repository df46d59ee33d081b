#include "engine/config.hpp"

#include <os/cpus.hpp>

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace jobpool {

std::size_t AvailableCpus() { return os::CpuCount(); }

namespace detail {
namespace {

// Linux has no more thread ids than this, so a larger count is a mistake: often a negative int.
constexpr std::size_t kMostWorkers = std::size_t{1} << 22;
// Throwing an exception and printing it takes about half of this.
constexpr std::size_t kLeastStack = std::size_t{32} * 1024;
constexpr std::size_t kMostStack = SIZE_MAX / 2;

}  // namespace

void Reject(const char* field, const std::string& value, const std::string& rule) {
  throw std::invalid_argument("jobpool: " + (field + (" is " + value)) + ", but " + rule);
}

Config::Config(const Options& options)
    : cpus(os::CpuCount()),
      shards(std::bit_ceil(std::min<std::size_t>(2 * cpus, 64))),
      times_jobs(options.on_job_end != nullptr),
      has_context(options.context.capture != nullptr),
      notes_jobs(times_jobs || has_context || options.target_wait.count() != 0 ||
                 options.clock != nullptr),
      callers_help(options.callers_help),
      prompt_expiry(options.prompt_expiry),
      max_waiting(options.max_waiting),
      min_workers(options.min_workers),
      idle_timeout(options.idle_timeout),
      name(options.name),
      threads(os::ThreadOptions::Capture(options.stack_size, options.block_signals)) {
  CheckWorkers(options.workers);
  if (const std::size_t most = std::min(options.workers, kMostWorkers); min_workers > most) {
    Reject("min_workers", std::to_string(*min_workers),
           "must be at most " + std::to_string(most) + ", the most workers");
  }
  if (idle_timeout < os::Duration::zero()) {
    Reject("idle_timeout", std::to_string(idle_timeout.count()) + " ns",
           "must not be negative (never is std::chrono::nanoseconds::max())");
  }
  if (const std::size_t size = options.stack_size;
      size != 0 && (size < kLeastStack || size > kMostStack)) {
    Reject("stack_size", std::to_string(size),
           "must be 0, or a size in bytes from " + std::to_string(kLeastStack));
  }
  // A caller's thread is not started by the pool, so it could be given neither of these.
  if (callers_help && options.on_worker_start != nullptr) {
    Reject("callers_help", "set", "cannot be combined with on_worker_start");
  }
  if (callers_help && options.stack_size != 0) {
    Reject("callers_help", "set", "cannot be combined with stack_size");
  }
  CheckLimits(options);
  if (has_context != (options.context.install != nullptr)) {
    Reject(has_context ? "context.install" : "context.capture", "not set",
           "must be, since the other hook is");
  }
  if (name.find('\0') != std::string::npos) Reject("name", "given", "must not contain a NUL");
}

void Config::CheckWorkers(std::size_t count) const {
  if (count == kUnlimited) {
    if (!min_workers) Reject("workers", "kUnlimited (or -1)", "that needs min_workers");
  } else if (count == 0 || count > kMostWorkers) {
    Reject("workers", std::to_string(count), "must be from 1 to " + std::to_string(kMostWorkers));
  }
}

}  // namespace detail
}  // namespace jobpool
