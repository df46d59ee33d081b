#include "stress/run_flags.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>
#include <random>

namespace jobpool::test {

RunFlags ParseRunFlags(const char* description, int argc, char** argv) {
  RunFlags flags{.length = std::nullopt, .seed = std::random_device()()};
  double seconds = 0;
  CLI::App app(description);
  const CLI::Option* length =
      app.add_option("--seconds", seconds, "How long to run")->check(CLI::Range(0.0, 1e9));
  app.add_option("--seed", flags.seed, "Repeat the choices of an earlier run");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  if (length->count() > 0) flags.length.emplace(seconds);
  return flags;
}

}  // namespace jobpool::test
