#include "group.hpp"

#include <iostream>
#include <stdexcept>
#include <utility>

namespace redis_worker {
namespace {

// The cursor that starts a scan of the pending entries, and that the server returns at its end.
constexpr const char* kScanStart = "0-0";

// A scan from here finds nothing, so it shows what the server can do and changes no entry.
constexpr const char* kScanEnd = "18446744073709551615-18446744073709551615";

constexpr const char* kTooOld = "the server is too old: Redis 7 is needed";

std::vector<Entry> ToEntries(const Reply& list) {
  std::vector<Entry> entries;
  for (const Reply& item : list.items) {
    Entry& entry = entries.emplace_back(Entry{item.items.at(0).text, {}});
    const std::vector<Reply>& words = item.items.at(1).items;
    for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
      entry.fields.emplace_back(words[i].text, words[i + 1].text);
    }
  }
  return entries;
}

}  // namespace

Group::Group(GroupOptions options)
    : options_(std::move(options)),
      redis_(options_.host, options_.port),
      reclaim_cursor_(kScanStart) {
  Create();
  AutoClaim(kScanEnd, 1);
}

void Group::Create() {
  try {
    // From the stream's start, so that jobs added before the group are run too.
    redis_.Command({"XGROUP", "CREATE", options_.stream, options_.group, "0", "MKSTREAM"});
  } catch (const Refusal& refusal) {
    if (refusal.reason().starts_with("BUSYGROUP")) return;
    if (refusal.reason().starts_with("ERR unknown command")) throw std::runtime_error(kTooOld);
    if (!refusal.reason().starts_with("OOM")) throw;
    // A full server refuses before it looks for the group, but still serves one that exists.
    try {
      redis_.Command({"XPENDING", options_.stream, options_.group});
    } catch (const Refusal&) {
      throw refusal;
    }
  }
}

// Redis 6.2 brought this command, and Redis 7 added the deleted entries to its reply.
Reply Group::AutoClaim(const std::string& cursor, std::size_t count) {
  try {
    Reply reply = redis_.Command({"XAUTOCLAIM", options_.stream, options_.group, options_.consumer,
                                  std::to_string(options_.reclaim_after.count()), cursor, "COUNT",
                                  std::to_string(count)});
    if (reply.items.size() >= 3) return reply;
  } catch (const Refusal& refusal) {
    if (!refusal.reason().starts_with("ERR unknown command")) throw;
  }
  throw std::runtime_error(kTooOld);
}

std::vector<Entry> Group::Fetch(std::size_t count, std::chrono::milliseconds wait) {
  if (std::chrono::steady_clock::now() >= next_reclaim_) return Reclaim(count);
  const Reply streams = redis_.Command(
      {"XREADGROUP", "GROUP", options_.group, options_.consumer, "COUNT", std::to_string(count),
       "BLOCK", std::to_string(wait.count()), "STREAMS", options_.stream, ">"});
  if (streams.items.empty()) return {};
  return ToEntries(streams.items[0].items.at(1));
}

std::vector<Entry> Group::Reclaim(std::size_t count) {
  const Reply reply = AutoClaim(reclaim_cursor_, count);
  reclaim_cursor_ = reply.items[0].text;
  if (reclaim_cursor_ == kScanStart) {
    next_reclaim_ = std::chrono::steady_clock::now() + options_.reclaim_after / 2;
  }
  for (const Reply& id : reply.items[2].items) {
    std::cerr << "redis_worker: " << id.text << " was deleted from the stream while pending\n";
  }
  return ToEntries(reply.items[1]);
}

void Group::Renew(const std::vector<std::string>& ids) {
  if (ids.empty()) return;
  std::vector<std::string> words{"XCLAIM", options_.stream, options_.group, options_.consumer, "0"};
  words.insert(words.end(), ids.begin(), ids.end());
  words.emplace_back("JUSTID");  // does not count as another delivery
  redis_.Command(words);
}

void Group::Acknowledge(const std::vector<std::string>& ids) {
  if (ids.empty()) return;
  std::vector<std::string> words{"XACK", options_.stream, options_.group};
  words.insert(words.end(), ids.begin(), ids.end());
  redis_.Command(words);
}

void Group::RecordFailure(const Entry& entry, const std::string& error) {
  std::vector<std::string> words{
      "XADD", options_.stream + ":failed", "*", "failed_id", entry.id, "error", error};
  for (const auto& [name, value] : entry.fields) words.insert(words.end(), {name, value});
  redis_.Command(words);
}

}  // namespace redis_worker
