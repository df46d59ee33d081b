// The user's hooks. All are called without the lock, and none of the methods lets an exception out.
#pragma once

#include <jobpool/detail/attachment.hpp>
#include <jobpool/options.hpp>

#include "job/thread_state.hpp"

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string_view>

namespace jobpool::detail {

// Describes the exception in one line on standard error.
void PrintError(std::string_view pool_name, const std::exception_ptr& error) noexcept;

class Hooks {
 public:
  // Takes the hooks out of `options`. `pool_name` must outlive this.
  Hooks(Options& options, std::string_view pool_name);

  void Error(const std::exception_ptr& error) const noexcept;
  void WorkerStart(std::size_t index) const noexcept { Call(on_worker_start_, index); }
  void WorkerStop(std::size_t index) const noexcept { Call(on_worker_stop_, index); }
  void JobEnded(const JobEnd& end) const noexcept { Call<const JobEnd&>(on_job_end_, end); }

  bool HearsOfJobs() const { return on_job_end_ != nullptr; }

  // These may be called only if the pool has them, and do throw.
  const ContextHooks& context() const { return context_; }

  void Attach(std::unique_ptr<Attachment> attachment) { attachment_ = std::move(attachment); }

  // Destroys what the hooks captured. That must not wait until the pool's last Future is gone. But
  // the context hooks do, because a call of Then may be in one.
  void Clear();

 private:
  template <class Argument>
  void Call(const std::function<void(Argument)>& hook, Argument argument) const noexcept {
    try {
      if (!hook) return;
      ThreadState& thread = ThisThread();
      const bool job_lost_a_task = std::exchange(thread.lost_a_task, false);
      hook(argument);
      if (std::exchange(thread.lost_a_task, job_lost_a_task)) {
        throw std::logic_error("jobpool: a hook made a Task that was never run or awaited");
      }
    } catch (...) {
      Error(std::current_exception());
    }
  }

  std::string_view pool_name_;
  std::function<void(std::exception_ptr)> on_error_;
  std::function<void(std::size_t)> on_worker_start_;
  std::function<void(std::size_t)> on_worker_stop_;
  std::function<void(const JobEnd&)> on_job_end_;
  ContextHooks context_;
  std::unique_ptr<Attachment> attachment_;
};

}  // namespace jobpool::detail
