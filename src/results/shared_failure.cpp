#include "results/shared_failure.hpp"

#include "results/result_ticket.hpp"

#include <utility>

namespace jobpool::detail {
namespace {

struct StandIn {
  // Its own exception is never a stand-in.
  Receipt origin;
};

// It is empty for any other exception.
Receipt OriginOf(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const StandIn& stand_in) {
    return stand_in.origin;
  } catch (...) {
    return {};
  }
}

}  // namespace

// Each reader gets its own, because ThreadSanitizer does not see an exception's reference count.
std::exception_ptr MakeStandIn(const Receipt& shared) noexcept {
  Receipt origin = OriginOf(shared.ticket()->PeekError());
  return std::make_exception_ptr(StandIn{origin.Valid() ? std::move(origin) : Receipt(shared)});
}

bool IsStandIn(const std::exception_ptr& error) noexcept { return OriginOf(error).Valid(); }

std::exception_ptr Unwrap(std::exception_ptr error) noexcept {
  const Receipt origin = OriginOf(error);
  return origin.Valid() ? origin.ticket()->ReadError() : std::move(error);
}

}  // namespace jobpool::detail
