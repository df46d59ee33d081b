#include "fork/loose_forks.hpp"

#include <os/lock.hpp>

#include "engine/theft.hpp"
#include "fork/call_in_pool.hpp"

#include <new>
#include <utility>

namespace jobpool::detail {

bool LooseForks::Offer() noexcept {
  if (own_.Full()) return false;
  try {
    if (spare_.empty()) spare_.emplace_front(branch_);
  } catch (const std::bad_alloc&) {
    return false;
  }
  if (!OfferIfThereIsSpace(engine_, spare_.front())) return false;
  offered_.splice(offered_.begin(), spare_, spare_.begin());
  return true;
}

std::size_t LooseForks::Withdraw() {
  std::size_t withdrawn = 0;
  while (!offered_.empty()) {
    if (own_.TakeBack()) {
      ++withdrawn;
      spare_.splice(spare_.begin(), offered_, offered_.begin());
      continue;
    }
    stolen_.splice(stolen_.begin(), offered_, offered_.begin());
    const os::PromptLock lock(own_.mutex);
    own_.ForgetStolen();
    Running();
  }
  return withdrawn;
}

bool LooseForks::AnyRuns() {
  if (stolen_.empty()) return false;
  const os::PromptLock lock(own_.mutex);
  return Running() != nullptr;
}

// It also frees the records of the branches that have returned.
const Theft* LooseForks::Running() {
  const Theft* running = nullptr;
  for (auto next = stolen_.begin(); next != stolen_.end();) {
    const auto fork = next++;
    if (fork->theft != nullptr) {
      running = fork->theft;
    } else if (fork->error == nullptr) {
      spare_.splice(spare_.begin(), stolen_, fork);
    }
  }
  return running;
}

std::exception_ptr LooseForks::Join() {
  std::exception_ptr error;
  while (error == nullptr && !stolen_.empty()) {
    Theft::Await(engine_, stolen_.front(), false);
    error = std::move(stolen_.front().error);
    stolen_.pop_front();
  }
  return error;
}

}  // namespace jobpool::detail
