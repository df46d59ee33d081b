// The command line shared by every pool's program: run one load, print "figure value" lines.
#include <CLI/CLI.hpp>

#include <cmath>
#include <exception>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>

#include "harness/load.hpp"
#include "harness/measure.hpp"

namespace bench {
namespace {

// For the driver, which labels its tables with these and hands them to the Go program.
Figures Describe(const Load& load) {
  const std::map<std::string, std::size_t> fields{
      {"workers", load.workers},     {"queue", load.queue},    {"jobs", load.jobs},
      {"producers", load.producers}, {"spin", load.work.spin}, {"sleep_us", load.work.sleep_us},
      {"every", load.work.every}};
  Figures figures;
  for (const auto& [name, value] : fields) figures[name] = static_cast<double>(value);
  return figures;
}

void Print(const Figures& figures) {
  for (const auto& [name, value] : figures) {
    std::cout << name << ' ' << std::setprecision(10) << value << '\n';
  }
  std::cout.flush();
}

int Main(int argc, char** argv) {
  const auto variants = Variants();
  std::map<std::string, Load> loads;
  for (const Load& load : AllLoads()) loads.emplace(load.name, load);

  std::string name;
  std::string variant;
  double scale = 1;
  double spin_ns = 0;
  std::size_t cpus = AllowedCpus();
  int repeat = 1;
  bool describe = false;
  std::map<std::string, std::size_t Load::*> fields{
      {"--workers", &Load::workers},     {"--queue", &Load::queue},   {"--jobs", &Load::jobs},
      {"--producers", &Load::producers}, {"--window", &Load::window}, {"--size", &Load::size}};

  CLI::App app{"Runs one load on one pool, and prints what it measured."};
  app.add_option("load", name)->required()->check(CLI::IsMember(loads));
  app.add_option("--variant", variant, "How the pool is used")->check(CLI::IsMember(variants));
  for (const auto& [flag, field] : fields) {
    app.add_option(flag, "In place of the load's own")
        ->check(CLI::Range(field == &Load::queue ? 0 : 1, 1'000'000'000));
  }
  app.add_option("--seconds", "How long to go on starting passes")->check(CLI::Range(0.0, 1e6));
  app.add_option("--scale", scale, "Multiplies the amount of work")->check(CLI::Range(1e-6, 1e3));
  app.add_option("--spin-ns", spin_ns, "The time of a round of work; by default it is measured")
      ->check(CLI::PositiveNumber);
  app.add_option("--cpus", cpus, "The CPUs that the load's threads and work are sized for")
      ->check(CLI::PositiveNumber);
  app.add_option("--repeat", repeat, "Runs, each on a new pool")->check(CLI::PositiveNumber);
  app.add_flag("--describe", describe, "Print the load's parameters and run nothing");
  CLI11_PARSE(app, argc, argv);

  Load load = ForCpus(loads.at(name), cpus);
  for (const auto& [flag, field] : fields) {
    if (app.count(flag) > 0) load.*field = app[flag]->as<std::size_t>();
  }
  if (app.count("--seconds") > 0) load.seconds = app["--seconds"]->as<double>();
  load = Scaled(load, scale);
  if (load.work.ns > 0) {
    if (spin_ns == 0) spin_ns = CalibrateSpin();
    load.work.spin =
        static_cast<std::size_t>(std::lround(static_cast<double>(load.work.ns) / spin_ns));
  }
  if (describe) {
    Print(Describe(load));
    return 0;
  }

  const Runners& runners = variants.at(variant);
  if (!runners.contains(load.method)) throw std::invalid_argument("this pool cannot run " + name);
  for (int run = 0; run < repeat; ++run) Print(runners.at(load.method)(load));
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}
