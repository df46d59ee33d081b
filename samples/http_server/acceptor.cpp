#include "acceptor.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>
#include <utility>

#include "date.hpp"

namespace http_server {
namespace {

// Sent before the request is read. It has no body, which suits HEAD as well.
std::string BusyResponse() {
  return "HTTP/1.1 503 Service Unavailable\r\nDate: " + HttpDate() +
         "\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
}

constexpr std::size_t kMaxLingeringClients = 512;
constexpr int kAcceptsPerPoll = 64;
constexpr std::chrono::milliseconds kAcceptPause{50};

// Positions in the poll list. The lingering clients follow, in their order.
constexpr std::size_t kStopEntry = 0;
constexpr std::size_t kListenerEntry = 1;
constexpr std::size_t kDoorbellEntry = 2;
constexpr std::size_t kFirstLingeringEntry = 3;

}  // namespace

Acceptor::Acceptor(std::uint16_t port)
    : listener_(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int fd = listener_.get();
  const int on = 1;
  if (!listener_.valid() || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      bind(fd, generic_address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
      getsockname(fd, generic_address, &size) != 0) {
    const std::error_code error(errno, std::generic_category());
    throw std::system_error(error, "cannot listen on 127.0.0.1:" + std::to_string(port));
  }
  port_ = ntohs(address.sin_port);
  doorbell_ = Descriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!doorbell_.valid()) throw std::system_error(errno, std::generic_category(), "eventfd");
}

void Acceptor::Run(const StopSignal& stop, const Offer& offer) {
  while (!TryToEnd()) {
    const std::vector<pollfd> entries = Poll(stop);
    TendLingering(std::span(entries).subspan(kFirstLingeringEntry));
    if (entries[kDoorbellEntry].revents != 0) TakeDismissed();
    if (entries[kListenerEntry].revents != 0) AcceptSome(offer);
    if (entries[kStopEntry].revents != 0) listener_ = Descriptor();
  }
}

void Acceptor::Dismiss(Socket socket) {
  std::unique_lock lock(mutex_);
  if (ended_) {
    lock.unlock();
    return socket.Linger();
  }
  socket.EndOutput();
  dismissed_.push_back(std::move(socket));
  eventfd_write(doorbell_.get(), 1);
}

void Acceptor::TakeDismissed() {
  const std::lock_guard lock(mutex_);
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  for (Socket& socket : dismissed_) Linger(std::move(socket));
  dismissed_.clear();
}

bool Acceptor::TryToEnd() {
  if (listener_.valid() || !lingering_.empty()) return false;
  const std::lock_guard lock(mutex_);
  ended_ = dismissed_.empty();
  return ended_;
}

std::vector<pollfd> Acceptor::Poll(const StopSignal& stop) const {
  constexpr pollfd kIgnored{-1, 0, 0};
  const bool paused = Clock::now() < paused_until_;
  std::vector<pollfd> entries{listener_.valid() ? stop.PollEntry() : kIgnored,
                              paused ? kIgnored : pollfd{listener_.get(), POLLIN, 0},
                              pollfd{doorbell_.get(), POLLIN, 0}};
  for (const LingeringClient& client : lingering_) {
    entries.push_back({client.socket.fd(), POLLIN, 0});
  }

  auto wake_at = paused ? paused_until_ : Clock::time_point::max();
  if (!lingering_.empty()) wake_at = std::min(wake_at, lingering_.front().close_at);
  if (poll(entries.data(), entries.size(), MillisecondsUntil(wake_at)) < 0 && errno != EINTR) {
    throw std::system_error(errno, std::generic_category(), "poll");
  }
  return entries;
}

void Acceptor::AcceptSome(const Offer& offer) {
  for (int i = 0; i < kAcceptsPerPoll; ++i) {
    Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (client.valid()) {
      Socket socket(std::move(client));
      if (!offer(socket)) Refuse(std::move(socket));
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      // Out of descriptors or memory. The listener stays readable, so polling it now would spin.
      if (!std::exchange(reported_pause_, true)) {
        std::perror("http_server: cannot accept, so new clients wait");
      }
      paused_until_ = Clock::now() + kAcceptPause;
      return;
    }
  }
}

void Acceptor::Refuse(Socket socket) {
  // A new socket's buffer is empty, so there is no need to wait for room in it.
  const std::string response = BusyResponse();
  std::string_view unsent = response;
  if (!socket.WriteSome(unsent)) return;
  socket.EndOutput();
  Linger(std::move(socket));
}

void Acceptor::Linger(Socket socket) {
  if (lingering_.size() == kMaxLingeringClients) {
    lingering_.front().socket.DiscardInput();
    lingering_.pop_front();
  }
  lingering_.push_back({std::move(socket), Clock::now() + kLinger});
}

void Acceptor::TendLingering(std::span<const pollfd> entries) {
  const auto now = Clock::now();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].revents != 0 && !lingering_[i].socket.DiscardInput())
      lingering_[i].close_at = now;
  }
  std::erase_if(lingering_,
                [now](const LingeringClient& client) { return client.close_at <= now; });
}

}  // namespace http_server
