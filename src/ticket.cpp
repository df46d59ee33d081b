#include "ticket.hpp"

#include <cstddef>

namespace jobpool::detail {
namespace {

void* AlignUp(void* address, std::size_t alignment) {
  const std::size_t padding = -reinterpret_cast<std::uintptr_t>(address) & (alignment - 1);
  return static_cast<std::byte*>(address) + padding;
}

}  // namespace

void Ticket::Place(void* end) {
  job_ = AlignUp(end, type.alignment);
  if (type.takes_token) stop = std::make_unique<os::StopSource>(os::StopSource::Make());
}

void* Ticket::result() const {
  return AlignUp(static_cast<std::byte*>(job_) + type.size, type.result_alignment);
}

bool Ticket::StopRequested() const {
  return (on_stop != nullptr && on_stop->Requested()) ||
         (group != nullptr && group->on_stop.has_value() && group->on_stop->Requested());
}

}  // namespace jobpool::detail
