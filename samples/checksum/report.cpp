#include "report.hpp"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cinttypes>
#include <condition_variable>
#include <cstdio>
#include <string>
#include <string_view>
#include <system_error>

namespace checksum {
namespace {

constexpr std::chrono::milliseconds kProgressInterval{100};
constexpr const char* kEraseLine = "\r\033[K";

// As sha256sum writes a name.
std::string Escape(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == '\\') {
      escaped += "\\\\";
    } else if (c == '\n') {
      escaped += "\\n";
    } else if (c == '\r') {
      escaped += "\\r";
    } else {
      escaped += c;
    }
  }
  return escaped;
}

void WriteToStdout(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written < 0) throw std::system_error(errno, std::generic_category(), "cannot write stdout");
    text.remove_prefix(static_cast<std::size_t>(written));
  }
}

}  // namespace

Report::Report(const Hasher& hasher) : stdout_is_terminal_(isatty(STDOUT_FILENO) != 0) {
  if (isatty(STDERR_FILENO) == 0) return;
  progress_ =
      std::jthread([this, &hasher](const std::stop_token& stop) { ShowProgress(hasher, stop); });
}

void Report::Print(const File& file) {
  const std::string name = Escape(file.path);
  const std::lock_guard lock(mutex_);
  if (file.error) {
    has_errors_ = true;
    EraseProgress();
    std::fprintf(stderr, "checksum: %s: %s\n", name.c_str(), file.error.message().c_str());
  } else if (!file.digest.empty()) {
    ++files_;
    if (stdout_is_terminal_) EraseProgress();
    WriteToStdout((name == file.path ? "" : "\\") + file.digest + "  " + name + '\n');
  }
}

void Report::ShowProgress(const Hasher& hasher, const std::stop_token& stop) {
  std::condition_variable_any timer;
  std::unique_lock lock(mutex_);
  do {
    std::fprintf(stderr, "%s%" PRIu64 " files, %.1f MB", kEraseLine, files_,
                 static_cast<double>(hasher.BytesRead()) / 1e6);
    progress_is_shown_ = true;
  } while (!timer.wait_for(lock, stop, kProgressInterval, [&] { return stop.stop_requested(); }));
  EraseProgress();
}

void Report::EraseProgress() {
  if (progress_is_shown_) std::fputs(kEraseLine, stderr);
  progress_is_shown_ = false;
}

}  // namespace checksum
