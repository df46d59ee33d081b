#include "job.hpp"

#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <thread>

namespace redis_worker {
namespace {

constexpr std::uint64_t kMaxNumber = 1'000'000'000'000'000;  // a prime this big takes under 1 s
constexpr std::uint64_t kMaxSleepMs = 60'000;

std::optional<std::uint64_t> NumberField(const Entry& entry, const std::string& wanted,
                                         std::uint64_t limit) {
  for (const auto& [name, value] : entry.fields) {
    if (name != wanted) continue;
    std::uint64_t number = 0;
    const char* const last = value.data() + value.size();
    const auto parsed = std::from_chars(value.data(), last, number);
    if (parsed.ec == std::errc() && parsed.ptr == last && number <= limit) return number;
    throw std::invalid_argument(name + " must be a whole number up to " + std::to_string(limit));
  }
  return std::nullopt;
}

std::string Factorize(std::uint64_t n) {
  if (n == 0) throw std::domain_error("0 has no factorisation");
  std::string line = std::to_string(n) + ":";
  for (std::uint64_t factor = 2; factor * factor <= n; ++factor) {
    for (; n % factor == 0; n /= factor) line.append(" ").append(std::to_string(factor));
  }
  if (n > 1) line.append(" ").append(std::to_string(n));
  return line;
}

}  // namespace

std::string RunJob(const Entry& entry) {
  const auto n = NumberField(entry, "n", kMaxNumber);
  if (!n) throw std::invalid_argument("the field n is missing");
  const auto ms = NumberField(entry, "ms", kMaxSleepMs);
  std::this_thread::sleep_for(std::chrono::milliseconds(ms.value_or(0)));
  return Factorize(*n);
}

}  // namespace redis_worker
