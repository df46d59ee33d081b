// Runs part of a test in a forked child, where it may change or end the process.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <concepts>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "stress/expect.hpp"

namespace jobpool::test {

// Forks. The child dies of SIGALRM if it hangs, and of SIGABRT if an EXPECT fails.
inline pid_t ForkChild() {
  std::fflush(nullptr);
  const pid_t child = fork();
  EXPECT(child >= 0);
  if (child == 0) {
    std::signal(SIGABRT, SIG_DFL);  // doctest's handler would report the parent's test as crashed
    alarm(60);
  }
  return child;
}

// As a shell gives it: the exit code, or 128 plus the fatal signal.
inline int WaitForExitCode(pid_t child) {
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// The child exits normally, with 0, if `body` returns.
int ExitCodeOf(std::invocable auto body) {
  const pid_t child = ForkChild();
  if (child == 0) {
    [&]() noexcept { body(); }();
    std::exit(0);
  }
  return WaitForExitCode(child);
}

}  // namespace jobpool::test
