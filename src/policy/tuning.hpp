// Every constant that trades one kind of speed for another. None affects a promise.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace jobpool::tuning {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;
using namespace std::chrono_literals;

inline constexpr Duration kSpin = 60us;
inline constexpr std::uint32_t kMostSpinsSkipped = 255;
inline constexpr std::size_t kWakeFanOut = 2;

inline constexpr Duration kLookPeriod = 100us;
inline constexpr Duration kLongestLookPeriod = 800us;
inline constexpr Duration kSlowJob = 25us;
inline constexpr std::size_t kBusyPerArriving = 4;
inline constexpr std::size_t kWakesPerHold = 8;
inline constexpr Duration kRetryStartAfter = 10ms;

inline constexpr Duration kPusherPatience = 1ms;
inline constexpr std::size_t kShortQueue = 16;
inline constexpr Duration kResultPatience = 10ms;
inline constexpr std::size_t kResultsPerHold = 256;

inline constexpr Duration kHoldInBurst = 400ns;
inline constexpr Duration kFirstBackOff = 600ns;
inline constexpr Duration kLongestBackOff = 8us;
inline constexpr Duration kLongestDeferral = 120us;
inline constexpr Duration kStalledHold = 10us;

inline constexpr std::size_t kUnwantedForks = 1024;
inline constexpr std::size_t kWaitingForks = 6;
inline constexpr Duration kSpinBeforeYielding = 1us;
inline constexpr Duration kChunkTime = 20us;
inline constexpr std::uint64_t kChunksPerWorker = 4;

inline constexpr std::size_t kLeastFrontJobs = 128;
inline constexpr std::size_t kFrontJobsPerCpu = 16;

}  // namespace jobpool::tuning
