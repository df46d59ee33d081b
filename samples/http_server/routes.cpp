#include "routes.hpp"

#include <prometheus/text_serializer.h>

#include <charconv>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <utility>

namespace http_server {
namespace {

// Shutdown waits for a sleep, so this bounds that too.
constexpr unsigned kMaxSleepMs = 10'000;

// What comes before and after the first `separator`.
std::pair<std::string_view, std::string_view> Split(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::optional<unsigned> NumberInQuery(std::string_view query, std::string_view wanted) {
  while (!query.empty()) {
    const auto [parameter, rest] = Split(query, '&');
    const auto [name, value] = Split(parameter, '=');
    query = rest;
    if (name != wanted) continue;
    unsigned number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || end != value.data() + value.size()) break;
    return number;
  }
  return std::nullopt;
}

Response Sleep(std::string_view query) {
  const std::optional<unsigned> ms = NumberInQuery(query, "ms");
  if (!ms || *ms > kMaxSleepMs) {
    return {400, "ms must be a whole number from 0 to " + std::to_string(kMaxSleepMs) + "\n"};
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(*ms));
  return {200, "slept " + std::to_string(*ms) + " ms\n"};
}

}  // namespace

Response Route(std::string_view target, const prometheus::Collectable& metrics) {
  const auto [path, query] = Split(target, '?');
  if (path == "/") return {200, "hello from jobpool\n"};
  if (path == "/sleep") return Sleep(query);
  if (path == "/metrics") {
    return {200, prometheus::TextSerializer().Serialize(metrics.Collect()),
            "text/plain; version=0.0.4; charset=utf-8"};
  }
  return {404, "not found: try /, /sleep?ms=N or /metrics\n"};
}

}  // namespace http_server
