// How a shared future's exception travels down its readers' chains.
//
// It must reach on_error once, and only if nobody reads it (P8). So a chain carries a *stand-in*,
// which keeps a reader of the job that threw. Dropping a stand-in reports nothing, and whoever
// would show one to the user unwraps it. The job's ticket reports its exception as usual, if its
// last reader leaves before that.
#pragma once

#include <jobpool/detail/receipt.hpp>

#include <exception>

namespace jobpool::detail {

// For a shared future that has failed.
std::exception_ptr MakeStandIn(const Receipt& shared) noexcept;

// These two take any exception, but not null. The second counts the original as read.
bool IsStandIn(const std::exception_ptr& error) noexcept;
std::exception_ptr Unwrap(std::exception_ptr error) noexcept;

}  // namespace jobpool::detail
