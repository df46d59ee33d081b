// Prints digests, errors and progress, so that none tears another on a shared terminal.
#pragma once

#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>

#include "hasher.hpp"
#include "walk.hpp"

namespace checksum {

// While it lives, and if stderr is a terminal, keeps a line of progress there.
class Report {
 public:
  explicit Report(const Hasher& hasher);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;

  // Prints the file's line to stdout, or its error to stderr. Each line is written at once, so
  // what Ctrl-C leaves is a valid list. Throws std::system_error if stdout cannot be written.
  void Print(const File& file);

  bool HasErrors() const { return has_errors_; }

 private:
  void ShowProgress(const Hasher& hasher, const std::stop_token& stop);
  void EraseProgress();

  bool stdout_is_terminal_;
  bool has_errors_ = false;
  std::mutex mutex_;  // covers the terminal and the next two
  std::uint64_t files_ = 0;
  bool progress_is_shown_ = false;
  std::jthread progress_;  // last, so that it stops first
};

}  // namespace checksum
