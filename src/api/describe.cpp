#include "api/describe.hpp"

#include <jobpool/detail/utf8.hpp>
#include <os/clock.hpp>

#include "engine/engine.hpp"
#include "engine/queued_jobs.hpp"

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

namespace jobpool::detail {
namespace {

constexpr std::size_t kMostQueued = 100;
// No critical section is nearly as long, so a lock that is held for this long is a stopped
// thread's.
constexpr os::Duration kLongestLockWait = std::chrono::seconds(1);

// In quotes and on one line. Control characters are written in hex, also those from U+0080 on.
std::string Quoted(std::string_view bytes) {
  std::string text = "\"";
  while (!bytes.empty()) {
    const std::size_t length = Utf8Length(bytes);
    const auto lead = static_cast<unsigned char>(bytes.front());
    const bool is_control =
        lead < 0x20 || lead == 0x7F ||
        (lead == 0xC2 && length == 2 && static_cast<unsigned char>(bytes[1]) < 0xA0);
    const bool is_text = length != 0 && !is_control;
    if (lead == '"' || lead == '\\') text += '\\';
    is_text ? static_cast<void>(text += bytes.substr(0, length)) : AppendInHex(text, bytes.front());
    bytes.remove_prefix(is_text ? length : 1);
  }
  return text + '"';
}

std::string Names(const std::string& lane, const std::string& label) {
  return (label.empty() ? "a job" : Quoted(label)) +
         (lane.empty() ? "" : " in lane " + Quoted(lane));
}

std::string For(const char* what, std::optional<std::chrono::nanoseconds> time) {
  if (!time) return {};
  return what + std::to_string(std::chrono::round<std::chrono::milliseconds>(*time).count()) +
         " ms";
}

std::string_view Reason(HeldFor held_for) {
  constexpr std::array<std::string_view, 8> kReasons{
      "waits for a worker",        "waits for its time",      "waits for its key",
      "waits for its input",       "is a suspended task",     "waits for its lane's limit",
      "waits for its lane's rate", "waits for a pause to end"};
  return kReasons.at(static_cast<std::size_t>(held_for));
}

std::string Counts(const PoolStats& stats) {
  const auto count = [](const char* name, std::uint64_t value) {
    return name + std::to_string(value);
  };
  return count("  running ", stats.running) +
         (stats.limit == kUnlimited ? "" : count(" of ", stats.limit)) +
         count(", threads ", stats.threads) + count(", queued ", stats.queued) +
         count(", held ", stats.held) + count(", blocked pushers ", stats.waiting) +
         count(", cost ", stats.cost) + count("\n  accepted ", stats.accepted) +
         count(", succeeded ", stats.succeeded) + count(", failed ", stats.failed) +
         count(", dropped ", stats.dropped) + count(", shed ", stats.shed) +
         count(", refused ", stats.refused) + "\n";
}

}  // namespace

// A debugger may call this on the very thread that has the lock.
std::string DescriptionOf(const Pool& pool, Engine& engine) {
  std::string text = "pool " + Quoted(pool.Name());
  if (!engine.InForkedChild() && !engine.mutex().BecomesFreeWithin(kLongestLockWait))
    return text + ": its lock is held by a thread that is stopped\n";
  text += pool.IsClosed() ? ": closed\n" : pool.IsPaused() ? ": paused\n" : ": open\n";
  const PoolStats stats = pool.Stats();
  text += Counts(stats);
  for (const RunningJob& job : pool.RunningJobs()) {
    text += "  worker " + std::to_string(job.worker) + " runs " + Names(job.lane, job.label) +
            For(", for ", job.ran_for) + "\n";
  }
  const std::vector<QueuedJob> queued = QueuedJobsOf(engine, kMostQueued);
  for (const QueuedJob& job : queued) {
    text += "  " + Names(job.lane, job.label) +
            (job.key ? " with key " + std::to_string(*job.key) : "") + " ";
    text += Reason(job.held_for);
    text += For(", after ", job.waited) + "\n";
  }
  if (stats.queued > queued.size())
    text += "  queued and not listed: " + std::to_string(stats.queued - queued.size()) + "\n";
  return text;
}

}  // namespace jobpool::detail
