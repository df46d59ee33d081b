// Every constant that trades one kind of speed for another. None affects a promise.
//
// Beside each is what happened when it was taken out, as a multiple of the time of a load in
// docs/benchmark.md, or as the share of the time in jobs on the machine of docs/many-cores.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace jobpool::tuning {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;
using namespace std::chrono_literals;

// --- Waiting and waking (spin_budget.hpp, wake_rule.hpp) ---

// How long a thread spins before it sleeps. With no spin, round-trip takes 22 times as long.
inline constexpr Duration kSpin = 60us;
// The most waits that go without a spin after spins have failed. With none, trickle uses 2.5 times
// the CPU.
inline constexpr std::uint32_t kMostSpinsSkipped = 255;
// How long a spin goes before it yields between looks. Yielding at once, round-trip takes 2.4 times
// as long. Never yielding, narrow takes 4 times as long beside a busy process.
inline constexpr Duration kSpinBeforeYielding = 1us;
// A yield that takes this long has cost a time slice. A thread to which that keeps happening stops
// yielding, for up to the second time. If it goes on, busy-loops takes 25 times as long.
inline constexpr Duration kLostTimeSlice = 500us;
inline constexpr Duration kLongestYieldPause = 100ms;
// How many workers one that takes a job wakes. If it wakes only the one that any push would, For on
// 64 cores loses 15 points. With no limit, a stream of 10 us jobs there loses 3 points.
inline constexpr std::size_t kWakeFanOut = 2;

// --- The dispatcher (growth_rule.hpp) ---

// The time before its first look at a backlog. If it looks as often as a timer can, tiny takes 1.3
// times as long.
inline constexpr Duration kLookPeriod = 100us;
// The looks thin out to this. If they do not, cpu on 64 workers and short rounds take 7% longer.
inline constexpr Duration kLongestLookPeriod = 800us;
// Workers that take longer than this for each job are doubled. If they always are, crowd takes 1.2
// times as long.
inline constexpr Duration kSlowJob = 25us;
// It adds no worker while more than one in this many has yet to run. Without that, times are the
// same, but a flood beside a busy process often starts three threads where two would do.
inline constexpr std::size_t kBusyPerArriving = 4;
// How long the workers' CPU clocks are watched before more workers are added for forks, and the
// share of the CPUs below which the workers count as blocked.
inline constexpr Duration kCpuWatch = 1ms;
inline constexpr double kBlockedBelow = 0.75;
// The most threads woken in one critical section. With no limit, short-io on 1,000 workers
// takes 1.2 times as long.
inline constexpr std::size_t kWakesPerLock = 8;
// The pause after a thread fails to start, or a waiter finds no memory. No load measures it:
// without it the thread would spin for as long as the process is at its limit.
inline constexpr Duration kRetryAfterFailure = 10ms;

// --- Threads that wait for room or for results (room_rule.hpp) ---

// How long a pusher waits for plenty of room. With no patience, cpu takes 1.3 to 2 times as long.
inline constexpr Duration kPusherPatience = 1ms;
// A queue shorter than this has no patience. That moves no load's time, but it gives a short
// queue's pushers each place at once and in turn, as docs/sizing.md says.
inline constexpr std::size_t kShortQueue = 16;
// How long a stream's caller lets results build up. With no patience, items of 2 us in a window
// of 512 take 1.1 times as long.
inline constexpr Duration kResultPatience = 10ms;
// How long a stream's job goes on taking over further items, and so how long it may keep an urgent
// job waiting. With no taking over, stages-2us takes 1.6 times as long.
inline constexpr Duration kCarrierTime = 100us;

// --- Lanes (engine/lane_scope.hpp) ---

// A gap shorter than this between a worker's two jobs is the pool's own work, and is charged to the
// second one's lane. If it is not, a lane of 2 us jobs gets 17% more than its share.
inline constexpr Duration kBetweenTurns = 10us;

// --- Timers (rate_rule.hpp, engine/timing.cpp) ---

// How late a timer may wake a lane with a rate, and the lane still keep to its grid.
inline constexpr Duration kTimerLateness = 1ms;
// A lane's default burst is the starts of this long, so that it keeps its rate though its timer or
// its worker is late. With a burst of one, a rate of 2,000 a second gives 1,680.
inline constexpr Duration kDefaultBurstTime = 10ms;
// On an idle pool the dispatcher wakes this long before a distant timer, and spins for the rest, so
// that a job is late by one thread's waking and not two. Without it, lateness is 1.6 times as much.
inline constexpr Duration kTimerLead = 50us;
// The most timers fired, or other small steps taken, in one critical section. No load's time
// depends on it. Without it, a million jobs that are due together would keep the lock for long.
inline constexpr std::size_t kStepsPerLock = 64;
// How often the time of day is read while a job waits for one. It is the most by which such a job
// is late after the machine has been suspended.
inline constexpr Duration kLookAtTimeOfDay = 1min;
// How long chores wait behind a slow one before another thread is started for them.
inline constexpr Duration kStalledChore = 1ms;
// How long a chore thread waits for more before it ends. No load measures it: without it, each
// job that expires would start a thread.
inline constexpr Duration kChoreLinger = 100ms;

// --- The lock (os/mutex.cpp) ---

// Acquisitions that come faster than this are a burst, which others let finish. If they do not,
// lanes on 16 and on 64 cores lose about 5 points, and batches on 64 lose 4.
inline constexpr Duration kLockingInBurst = 400ns;
// The first pause between a contender's looks. With no pauses, tiny takes 1.4 times as long, and
// nested 1.65.
inline constexpr Duration kFirstBackOff = 600ns;
// The pauses double up to this. If they do not grow, 2 us jobs on 16 cores fall from 84% to 63%. If
// they have no end, For on 64 cores loses 13 points.
inline constexpr Duration kLongestBackOff = 8us;
// How long a burst may keep another thread out. With no limit, a thread that calls Stats in a loop
// kept another waiting for 20 to 150 ms.
inline constexpr Duration kLongestDeferral = 120us;
// A critical section this long means that its thread has lost its CPU, so contenders sleep. If they
// sleep at once, tiny takes 1.2 times as long, and ForkJoin on 64 cores loses 2 points.
inline constexpr Duration kStalledOwner = 10us;

// --- Forks and loops (queue/fork_deque.hpp, chunk_rule.hpp) ---

// Forks become plain calls once this many were not stolen, and while kWaitingForks older ones wait.
// If they never do, fib takes 1.5 times as long. With either at its least, fib gains a sixth, but a
// tree whose leaves block would no longer reach every worker.
inline constexpr std::size_t kUnwantedForks = 1024;
inline constexpr std::size_t kWaitingForks = 6;
// The same for a small loop, whose forks each hold several elements. With six, skynet takes 1.4
// times as many instructions.
inline constexpr std::size_t kWaitingPieces = 4;
// The most empty deques that a thief looks at in one critical section. With no limit, the others
// take it for one that has lost its CPU and sleep, and For on 64 cores often falls to 76%.
inline constexpr std::size_t kDequesPerLock = 8;
// How long a loop's chunk should take. With one element in each, loops-20000 takes 20 times as
// long.
inline constexpr Duration kChunkTime = 20us;
// How often a worker that helps with a loop looks for a more urgent job. It takes the lock for
// that.
inline constexpr Duration kLookForUrgentJob = 500us;
// The fewest chunks in a worker's share. With one, loops-2000 gains a seventh, but quick elements
// that are followed by slow ones could leave all the slow ones to one worker.
inline constexpr std::uint64_t kChunksPerWorker = 4;
// A stolen piece of a quick loop that takes less than this is left to its thief and its owner.
// If it is not, loops of 4 us on 4 simulated cores take 1.7 times as long.
inline constexpr Duration kShortPiece = 10us;
// A loop of no more elements runs them one at a time, and its own thread reads no clock.
inline constexpr std::uint64_t kSmallLoop = 16;

// --- The front of the job queue (queue/front_ring.hpp) ---

// The fewest cells in the ring. With two, stream-250ns takes 1.9 times as long.
inline constexpr std::size_t kLeastFrontJobs = 128;
// If the ring does not grow with the CPUs, 10 us jobs on 64 cores fall from 94% to 39%.
inline constexpr std::size_t kFrontJobsPerCpu = 16;
// How many looks at a short run a waiting worker lets go by, for each that is ahead of it. With
// none, batches on 64 cores with transfers of 120 ns fall from 50% to under 10%.
inline constexpr std::uint64_t kLooksPerWaiter = 4;

// --- The lineup (state/lineup.hpp, queue/planner.hpp) ---

// How many jobs it holds. With a quarter as many, batches on 16 cores fall from 89% to 65%, because
// each refill has a fixed cost.
inline constexpr std::size_t kLineupJobsPerCpu = 32;
inline constexpr std::size_t kLeastLineupJobs = 128;
inline constexpr std::size_t kMostLineupJobs = 512;
// A lineup of fewer jobs is refilled only once it has run out. If it is refilled halfway too,
// priorities on 16 cores fall from 30% to 26%.
inline constexpr std::size_t kShortestRefilled = 8;
// Many workers draw jobs nearly as fast as a refill adds them, so theirs comes after a third. If it
// comes halfway, as it does for a few, keys on 64 cores fall from 64% to 55%.
inline constexpr std::size_t kRefillsPerLineup = 3;
// While several lanes share the lineup, it holds about this much work for each worker. A longer job
// ends the plan. With a quarter as much, lanes on 16 cores fall from 80% to 68%.
inline constexpr Duration kPlannedTime = 200us;
// Each lane gets about this much of that at a time, so that the planner need not choose a lane for
// each job. A lane that has not been timed is taken to have jobs this long.
inline constexpr Duration kSliceTime = 100us;

// --- Outboxes (queue/outbox.hpp) ---

// A pusher gets no window of fewer places. If it does, keys on 64 cores fall from 55% to 38%.
inline constexpr std::size_t kSmallestWindow = 8;

}  // namespace jobpool::tuning
