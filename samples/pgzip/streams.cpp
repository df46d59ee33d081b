#include "streams.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <system_error>
#include <utility>

namespace pgzip {
namespace {

constexpr int kPauseMilliseconds = 100;  // stdin has paused once it is silent for this long
constexpr int kForever = -1;
constexpr const char* kCannotRead = "cannot read stdin";
constexpr const char* kCannotWrite = "cannot write stdout";

[[noreturn]] void Fail(const char* what, int error = errno) {
  throw std::system_error(error, std::generic_category(), what);
}

// True when a read of stdin will not block; false at the timeout.
bool PollStdin(int timeout_milliseconds) {
  // With no events asked for, stdout reports only that it is broken.
  std::array<pollfd, 2> streams = {{{STDIN_FILENO, POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
  if (poll(streams.data(), streams.size(), timeout_milliseconds) < 0) Fail(kCannotRead);
  if (streams[1].revents != 0) {
    std::raise(SIGPIPE);
    Fail(kCannotWrite, EPIPE);
  }
  return streams[0].revents != 0;
}

}  // namespace

BlockReader::BlockReader() : filling_(std::make_unique_for_overwrite<Block>()) {}

bool BlockReader::WaitForInput() const { return filling_ && PollStdin(kForever); }

std::optional<std::unique_ptr<Block>> BlockReader::Next() {
  while (filling_ && PollStdin(kPauseMilliseconds)) {
    const auto room = std::span(filling_->input).subspan(filling_->input_size);
    const ssize_t size = read(STDIN_FILENO, room.data(), room.size());
    if (size < 0) Fail(kCannotRead);
    if (size == 0) return std::exchange(filling_, nullptr);
    filling_->input_size += static_cast<std::size_t>(size);
    if (filling_->input_size == kBlockSize) return std::exchange(filling_, BlockAfter(*filling_));
  }
  return std::nullopt;
}

void BlockReader::Recycle(std::unique_ptr<Block> block) { spares_.push_back(std::move(block)); }

std::unique_ptr<Block> BlockReader::BlockAfter(const Block& previous) {
  if (spares_.empty()) spares_.push_back(std::make_unique_for_overwrite<Block>());
  std::unique_ptr<Block> block = std::move(spares_.back());
  spares_.pop_back();
  block->input_size = 0;
  block->has_history = true;
  std::ranges::copy(std::span(previous.input).last(kHistorySize), block->history.begin());
  return block;
}

void WriteToStdout(std::span<const unsigned char> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (written < 0) Fail(kCannotWrite);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void CloseStdout() {
  if (close(STDOUT_FILENO) != 0) Fail(kCannotWrite);
}

}  // namespace pgzip
