#include "seats.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

namespace http_server {

Seats::Seat::Seat(Seats& seats, int fd) : seats_(&seats), fd_(fd) {
  const std::lock_guard lock(seats.mutex_);
  seats.taken_.emplace(fd, State::kListening);
  // If this fails, the seat only counts as taken until its worker has seen the client hang up.
  epoll_event event{.events = EPOLLRDHUP, .data = {.fd = fd}};
  epoll_ctl(seats.hang_ups_.get(), EPOLL_CTL_ADD, fd, &event);
}

void Seats::Seat::Set(State state) {
  const std::lock_guard lock(seats_->mutex_);
  if (std::exchange(seats_->taken_.at(fd_), state) == State::kClosing) --seats_->closing_;
  if (state == State::kClosing) ++seats_->closing_;
  if (state == State::kBusy) seats_->changed_.notify_all();
}

void Seats::Seat::Leave() {
  if (seats_ == nullptr) return;
  Seats& seats = *std::exchange(seats_, nullptr);
  const std::lock_guard lock(seats.mutex_);
  epoll_ctl(seats.hang_ups_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  if (seats.taken_.extract(fd_).mapped() == State::kClosing) --seats.closing_;
  seats.changed_.notify_all();
}

Seats::Seats(std::size_t count) : count_(count), hang_ups_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!hang_ups_.valid()) throw std::system_error(errno, std::generic_category(), "epoll_create1");
}

bool Seats::HasRoom() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return taken_.size() < count_ || !AnyIsEnding(); });
  return taken_.size() < count_;
}

bool Seats::AnyIsEnding() const {
  if (closing_ > 0) return true;
  // Few clients have hung up as a rule, so the list grows only when it comes back full.
  for (std::vector<epoll_event> events(16);; events.resize(2 * events.size())) {
    const int size = static_cast<int>(events.size());
    const int count = std::max(0, epoll_wait(hang_ups_.get(), events.data(), size, 0));
    const auto is_ending = [this](const epoll_event& event) {
      const int fd = event.data.fd;  // a copy, because the field is packed
      return taken_.at(fd) != State::kBusy;
    };
    if (std::any_of(events.begin(), events.begin() + count, is_ending)) return true;
    if (count < size) return false;
  }
}

}  // namespace http_server
