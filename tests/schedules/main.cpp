// Runs the scenarios. docs/checking.md has the flags.
#include "scenario.hpp"
#include "strategy.hpp"
#include "weakening.hpp"

#include <getopt.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

namespace schedules {
namespace {

constexpr int kPreemptionBound = 2;

struct Flags {
  std::string only;
  std::vector<std::size_t> cpus = {1, 2, 8};
  std::uint64_t random = 1000;  // Schedules for each scenario and CPU count.
  std::uint64_t seed = 1;
  bool exhaustive = true;
  std::optional<std::string> replay;
  std::optional<std::string> leases;
};

std::vector<Scenario>& Registry() {
  static std::vector<Scenario> scenarios;
  return scenarios;
}

[[noreturn]] void Usage() {
  std::fputs(
      "usage: schedules [--only PREFIX] [--cpus N] [--random N] [--seed N] [--no-exhaustive]\n"
      "                 [--leases CODE] [--replay CHOICES] [--weaken FILE:LINE:METHOD:HALF]\n"
      "                 [--list-orders]\n",
      stderr);
  std::exit(2);
}

std::uint64_t Number(const char* text) {
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(text, &end, 10);
  if (*text < '0' || *text > '9' || *end != '\0') Usage();
  return number;
}

Flags Parse(int argc, char** argv) {
  const std::array<option, 10> known{{{"only", required_argument, nullptr, 'o'},
                                      {"cpus", required_argument, nullptr, 'c'},
                                      {"random", required_argument, nullptr, 'n'},
                                      {"seed", required_argument, nullptr, 's'},
                                      {"no-exhaustive", no_argument, nullptr, 'x'},
                                      {"replay", required_argument, nullptr, 'r'},
                                      {"leases", required_argument, nullptr, 'e'},
                                      {"weaken", required_argument, nullptr, 'w'},
                                      {"list-orders", no_argument, nullptr, 'l'}}};
  Flags flags;
  for (int flag = 0; (flag = getopt_long(argc, argv, "", known.data(), nullptr)) != -1;) {
    if (flag == 'o') flags.only = optarg;
    if (flag == 'c') flags.cpus = {Number(optarg)};
    if (flag == 'n') flags.random = Number(optarg);
    if (flag == 's') flags.seed = Number(optarg);
    if (flag == 'x') flags.exhaustive = false;
    if (flag == 'r') flags.replay = optarg;
    if (flag == 'w' && !Weaken(optarg)) Usage();
    if (flag == 'e' && !SetLeases(flags.leases.emplace(optarg))) Usage();
    if (flag == 'l') ListOrders();
    if (flag == '?') Usage();
  }
  if (optind != argc || flags.cpus.front() == 0) Usage();
  return flags;
}

// Half of the random schedules have the leases all as usual, or all eager. The rest go through
// every way of having each on, off or of length one.
std::string LeasesOf(std::uint64_t schedule) {
  if (schedule % 2 == 0) return std::string(schedule % 4 == 0 ? kUsualLeases : "nnne");
  constexpr std::string_view kLengths = "01n";
  const std::uint64_t way = schedule / 2;
  return {kLengths[way % 3], kLengths[way / 3 % 3], kLengths[way / 9 % 3],
          way % 2 == 0 ? 'e' : '-'};
}

// Returns how many schedules it ran.
std::uint64_t Check(const Scenario& scenario, const Flags& flags) {
  std::uint64_t searched = 0;
  std::uint64_t sampled = 0;
  for (const std::size_t cpus : flags.cpus) {
    if (flags.replay) {
      SetLeases(flags.leases.value_or(std::string(kUsualLeases)));
      Replay replay(*flags.replay);
      RunSchedule(scenario.name, scenario.run, cpus, replay);
      return 1;
    }
    RandomPriorities random(flags.seed * 1000 + cpus);
    for (std::uint64_t i = 0; i < flags.random; ++i, ++sampled, random.Next()) {
      SetLeases(flags.leases.value_or(LeasesOf(i)));
      RunSchedule(scenario.name, scenario.run, cpus, random);
    }
    Exhaustive search(kPreemptionBound);
    for (bool more = flags.exhaustive && scenario.size == Size::kSmall; more;
         more = search.Next()) {
      SetLeases(flags.leases.value_or(std::string(kUsualLeases)));
      RunSchedule(scenario.name, scenario.run, cpus, search);
      ++searched;
    }
  }
  std::printf("%9ju exhaustive %8ju random  %s\n", std::uintmax_t{searched},
              std::uintmax_t{sampled}, std::string(scenario.name).c_str());
  std::fflush(stdout);
  return searched + sampled;
}

}  // namespace

bool Add(Scenario scenario) {
  Registry().push_back(scenario);
  return true;
}

void FailAt(std::string_view file, int line, std::string_view expectation) {
  Fail(std::string(file.substr(file.rfind('/') + 1)) + ':' + std::to_string(line) + ": expected " +
       std::string(expectation));
}

}  // namespace schedules

int main(int argc, char** argv) {
  const schedules::Flags flags = schedules::Parse(argc, argv);
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT}) {
    std::signal(signal, [](int raised) {
      std::signal(raised, SIG_DFL);
      schedules::Fail("crashed");
    });
  }
  std::uint64_t total = 0;
  for (const schedules::Scenario& scenario : schedules::Registry()) {
    if (flags.replay ? scenario.name == flags.only : scenario.name.starts_with(flags.only)) {
      total += schedules::Check(scenario, flags);
    }
  }
  std::printf("%ju schedules, no failure\n", std::uintmax_t{total});
  return total == 0 ? 2 : 0;
}
