#include "engine/hooks.hpp"

#include <os/process.hpp>

#include <utility>

namespace jobpool::detail {

void PrintError(std::string_view pool_name, const std::exception_ptr& error) noexcept {
  const auto print = [&](std::string_view what) {
    os::PrintLine({pool_name, ": unhandled exception: ", what});
  };
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    print(exception.what());
  } catch (...) {
    print("not a std::exception");
  }
}

Hooks::Hooks(Options& options, std::string_view pool_name)
    : pool_name_(pool_name),
      on_error_(std::move(options.on_error)),
      on_worker_start_(std::move(options.on_worker_start)),
      on_worker_stop_(std::move(options.on_worker_stop)),
      on_job_end_(std::move(options.on_job_end)),
      context_(std::move(options.context)) {}

void Hooks::Error(const std::exception_ptr& error) const noexcept {
  if (!on_error_) return PrintError(pool_name_, error);
  try {
    on_error_(error);
  } catch (...) {
    PrintError(pool_name_, std::current_exception());
  }
}

void Hooks::Clear() {
  attachment_ = nullptr;
  on_job_end_ = nullptr;
  on_worker_stop_ = nullptr;
  on_worker_start_ = nullptr;
  on_error_ = nullptr;
}

}  // namespace jobpool::detail
