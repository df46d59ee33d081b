#include <os/cpus.hpp>

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

namespace jobpool::os {
namespace {

using Words = std::vector<std::string_view>;

// Empty if it cannot be read. Not a stream, which would swallow std::bad_alloc.
std::string ReadFile(const std::string& path) {
  struct File {
    int descriptor;
    ~File() {
      if (descriptor >= 0) close(descriptor);
    }
  } const file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = read(file.descriptor, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(got));
  }
  return text;
}

Words Split(std::string_view text, char separator) {
  Words words;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    words.push_back(text.substr(0, end));
  }
  return words;
}

bool ListsCpu(std::string_view controllers) {
  const Words names = Split(controllers, ',');
  return std::find(names.begin(), names.end(), "cpu") != names.end();
}

// mountinfo writes a space, tab, newline or backslash in a path as three octal digits.
std::string Unescape(std::string_view path) {
  std::string plain;
  for (std::size_t i = 0; i < path.size(); ++i) {
    unsigned char code = 0;
    const bool escaped = path[i] == '\\' && i + 3 < path.size();
    if (escaped) std::from_chars(&path[i + 1], &path[i + 3] + 1, code, 8);
    plain += escaped ? static_cast<char>(code) : path[i];
    if (escaped) i += 3;
  }
  return plain;
}

// 0 for "max", "-1" and anything else that is not a count.
std::uint64_t Number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// The quota in CPUs that is set on this folder itself; SIZE_MAX for none.
std::size_t QuotaOn(const std::string& folder, bool v2) {
  const std::string first = ReadFile(folder + (v2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const std::uint64_t quota = Number(first);
  if (quota == 0) return SIZE_MAX;
  const std::uint64_t period =
      v2 ? Number(Split(first, ' ').back()) : Number(ReadFile(folder + "/cpu.cfs_period_us"));
  return period == 0 ? SIZE_MAX : static_cast<std::size_t>((quota - 1) / period + 1);
}

// The process's path in one hierarchy, from lines of ID:CONTROLLERS:PATH.
std::optional<std::string_view> FindGroup(std::string_view memberships, bool v2) {
  for (const std::string_view line : Split(memberships, '\n')) {
    const Words fields = Split(line, ':');
    if (fields.size() >= 3 && (v2 ? fields[1].empty() : ListsCpu(fields[1]))) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return std::nullopt;
}

// The tightest quota under one line of mountinfo: ID PARENT DEVICE TOP POINT ... - TYPE FROM OPTS.
std::size_t QuotaUnder(std::string_view mount, std::string_view memberships,
                       const std::string& root) {
  const bool v2 = mount.find(" - cgroup2 ") != std::string_view::npos;
  if (!v2 && mount.find(" - cgroup ") == std::string_view::npos) return SIZE_MAX;
  const Words fields = Split(mount, ' ');
  if (fields.size() < 5 || !(v2 || ListsCpu(fields.back()))) return SIZE_MAX;
  const std::optional<std::string_view> group = FindGroup(memberships, v2);
  if (!group) return SIZE_MAX;

  // In a container the mount shows only the part of the hierarchy below TOP.
  const std::string top = fields[3] == "/" ? "" : Unescape(fields[3]);
  if (!(std::string(*group) + '/').starts_with(top + '/')) return SIZE_MAX;
  std::string folder = root + Unescape(fields[4]);
  std::size_t least = QuotaOn(folder, v2);
  for (const std::string_view step : Split(group->substr(top.size()), '/')) {
    if (!step.empty()) least = std::min(least, QuotaOn(folder.append("/").append(step), v2));
  }
  return least;
}

// The kernel's IOPRIO_WHO_PROCESS, which names one thread.
constexpr int kIoPriorityOfThread = 1;
constexpr long kKernelTimerSlack = 50'000;

// What a thread would inherit from the one with this kernel id, where 0 is the caller. The system
// calls are made directly because musl's wrappers for them always fail.
Scheduling InheritedFrom(pid_t thread) {
  const int saved = errno;
  sched_param parameters{};
  syscall(SYS_sched_getparam, thread, &parameters);
  Scheduling found{
      .cpus = CpuSet::Of(thread),
      .policy = static_cast<int>(std::max(syscall(SYS_sched_getscheduler, thread), 0L)),
      .priority = parameters.sched_priority,
      .nice = getpriority(PRIO_PROCESS, static_cast<id_t>(thread)),
      .io_priority = static_cast<int>(syscall(SYS_ioprio_get, kIoPriorityOfThread, thread)),
      // Reading another thread's slack takes a privilege.
      .timer_slack = thread == 0 ? prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0) : kKernelTimerSlack};
  if ((found.policy & SCHED_RESET_ON_FORK) != 0) {
    // The thread has asked the kernel not to pass on a raised priority.
    found.policy &= ~SCHED_RESET_ON_FORK;
    found.nice = std::max(found.nice, 0);
    if (found.policy != SCHED_OTHER && found.policy != SCHED_BATCH && found.policy != SCHED_IDLE) {
      found.policy = SCHED_OTHER;
      found.priority = found.nice = 0;
    }
  }
  errno = saved;
  return found;
}

// Any thread may load the library with dlopen, so this names the main thread.
const Scheduling& SchedulingAtLoad() {
  static const Scheduling at_load = InheritedFrom(syscall(SYS_gettid) == getpid() ? 0 : getpid());
  return at_load;
}

// This runs before the program's own constructors, which may already pin the main thread.
[[gnu::constructor(101)]] void RecordSchedulingAtLoad() { SchedulingAtLoad(); }

}  // namespace

CpuSet CpuSet::Of(pid_t thread) {
  CpuSet found;
  sched_getaffinity(thread, sizeof found.mask_, found.mask_.data());
  return found;
}

std::size_t CpuSet::Count() const {
  return static_cast<std::size_t>(CPU_COUNT_S(sizeof mask_, mask_.data()));
}

bool CpuSet::operator==(const CpuSet& other) const {
  return CPU_EQUAL_S(sizeof mask_, mask_.data(), other.mask_.data());
}

void CpuSet::Adopt() const { sched_setaffinity(0, sizeof mask_, mask_.data()); }

Scheduling Scheduling::OfCaller() { return InheritedFrom(0); }

Scheduling Scheduling::OfProcess() {
  Scheduling process = SchedulingAtLoad();
  const CpuSet present = CpuSet::Of(getpid());
  if (present.Count() >= process.cpus.Count()) process.cpus = present;
  return process;
}

void Scheduling::Adopt() const {
  const Scheduling mine = OfCaller();
  if (cpus != mine.cpus) cpus.Adopt();
  // Whether a thread may leave SCHED_IDLE depends on its nice value, so that comes first.
  if (nice != mine.nice) setpriority(PRIO_PROCESS, 0, nice);
  const bool changes_policy = policy != mine.policy || priority != mine.priority;
  if (changes_policy) {
    sched_param parameters{};
    parameters.sched_priority = priority;
    pthread_setschedparam(pthread_self(), policy, &parameters);
  }
  if (io_priority != mine.io_priority) syscall(SYS_ioprio_set, kIoPriorityOfThread, 0, io_priority);
  // A change of policy can reset the slack.
  if (timer_slack > 0 && (changes_policy || timer_slack != mine.timer_slack)) {
    prctl(PR_SET_TIMERSLACK, timer_slack, 0, 0, 0);
  }
}

std::optional<std::size_t> CgroupCpuLimit(const std::string& root) {
  const std::string memberships = ReadFile(root + "/proc/self/cgroup");
  const std::string mounts = ReadFile(root + "/proc/self/mountinfo");
  std::size_t least = SIZE_MAX;
  for (const std::string_view mount : Split(mounts, '\n')) {
    least = std::min(least, QuotaUnder(mount, memberships, root));
  }
  return least == SIZE_MAX ? std::nullopt : std::optional(least);
}

std::size_t CpuCount() {
  const int saved = errno;
  const std::size_t in_mask = std::max<std::size_t>(CpuSet::Of(0).Count(), 1);
  const std::size_t count = std::min(in_mask, CgroupCpuLimit().value_or(SIZE_MAX));
  errno = saved;
  return count;
}

}  // namespace jobpool::os
