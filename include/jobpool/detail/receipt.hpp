// The untyped part of Future and Result.
#pragma once

#include <jobpool/deadline.hpp>
#include <jobpool/detail/callback.hpp>
#include <jobpool/status.hpp>

#include <cstdint>
#include <type_traits>
#include <utility>

namespace jobpool::detail {

class ResultTicket;

// A claim on one job's outcome. Copies share it; the last to go disposes of what was not read.
// Using an empty one is a std::logic_error.
class JOBPOOL_API Receipt {
 public:
  Receipt() = default;
  // Takes over one of the ticket's readers.
  explicit Receipt(ResultTicket* ticket) : ticket_(ticket) {}
  Receipt(const Receipt& other);
  Receipt(Receipt&& other) noexcept : ticket_(std::exchange(other.ticket_, nullptr)) {}
  Receipt& operator=(Receipt other) noexcept {
    std::swap(ticket_, other.ticket_);
    return *this;
  }
  ~Receipt() {
    if (ticket_ != nullptr) Leave();
  }

  bool Valid() const { return ticket_ != nullptr; }
  Status Wait(Deadline deadline) const;
  bool Ready() const;
  bool Cancel() const;
  bool OnEnd(const Callback& callback) const;
  std::uint64_t Index() const;

  // These are for the library's own use. The first is a std::invalid_argument unless the outcome is
  // still there to be passed on. The last is for a reader that the ticket has dropped already.
  ResultTicket& Unread() const;
  ResultTicket& Ticket() const;
  ResultTicket* ticket() const { return ticket_; }
  void Forget() { ticket_ = nullptr; }

  template <class T>
  T Get() const {
    [[maybe_unused]] void* value = Take();
    if constexpr (!std::is_void_v<T>) return std::move(*static_cast<T*>(value));
  }

 private:
  // Waits, and then gives the value's address or throws.
  void* Take() const;
  void Leave() noexcept;

  ResultTicket* ticket_ = nullptr;
};

}  // namespace jobpool::detail
