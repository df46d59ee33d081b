#pragma once

#include <poll.h>
#include <sys/signalfd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "descriptor.hpp"

namespace http_server {

// SIGTERM and SIGINT as a descriptor. Nobody reads it, so it stays readable for every thread that
// polls it. Make it before any thread starts: they must inherit the signal mask.
class StopSignal {
 public:
  StopSignal() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    descriptor_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
    if (!descriptor_.valid()) throw std::system_error(errno, std::generic_category(), "signalfd");
  }

  pollfd PollEntry() const { return {descriptor_.get(), POLLIN, 0}; }

  bool Raised() const {
    pollfd entry = PollEntry();
    return poll(&entry, 1, 0) > 0;
  }

 private:
  Descriptor descriptor_;
};

}  // namespace http_server
