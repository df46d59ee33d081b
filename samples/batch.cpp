// Handles results as they arrive. One job fails, and that cancels the rest.

#include <array>
#include <chrono>
#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <jobpool/jobpool.hpp>
#include <stdexcept>
#include <stop_token>
#include <thread>

namespace {

using namespace std::chrono_literals;

// In kilobytes. Parts 3 and 5 would take minutes.
constexpr std::array kPartSizes = {30, 10, 20, 50'000, 40, 80'000, 10, 20};

// Stands for a download, a kilobyte at a time. Returns how many it fetched.
int Fetch(std::size_t part, const std::stop_token& stop) {
  const int kilobytes = kPartSizes[part];
  for (int fetched = 0; fetched < kilobytes; ++fetched) {
    if (stop.stop_requested()) throw std::runtime_error("stopped early");
    std::this_thread::sleep_for(5ms);
  }
  if (part == 4) throw std::runtime_error("connection reset");
  return kilobytes;
}

}  // namespace

int main() {
  jobpool::Pool pool(3, 16);
  jobpool::Batch<int> batch(pool, {.cancel_on_error = true});
  for (std::size_t part = 0; part < kPartSizes.size(); ++part) {
    batch.Queue([part](const std::stop_token& stop) { return Fetch(part, stop); });
  }
  batch.QueueComplete();

  for (auto&& result : batch.Results()) {
    std::printf("part %" PRIu64 ": ", result.index());
    if (result.status() == jobpool::Status::kCancelled) {
      std::puts("cancelled before it started");
      continue;
    }
    try {
      std::printf("%d kB\n", result.Get());
    } catch (const std::exception& error) {
      std::printf("failed: %s\n", error.what());
    }
  }
}
