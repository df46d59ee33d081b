// The command line that the random test and the soak share.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace jobpool::test {

struct RunFlags {
  std::optional<std::chrono::duration<double>> length;  // unset: the program's own default
  std::uint64_t seed = 0;                               // random unless one was asked for
};

// Ends the process after --help or a bad flag.
RunFlags ParseRunFlags(const char* description, int argc, char** argv);

}  // namespace jobpool::test
