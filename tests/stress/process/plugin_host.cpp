// Loads, uses and unloads the plug-in named by argv[1]. The host does not link the library, so the
// library's code really leaves the process.

#include <dlfcn.h>

#include <atomic>

#include "stress/expect.hpp"
#include "stress/process/child.hpp"
#include "support/sync.hpp"
#include "support/threads.hpp"

int main(int argc, char** argv) {
  using jobpool::test::CountThreads;
  EXPECT(argc == 2);
  for (int load = 0; load < 20; ++load) {
    void* plugin = dlopen(argv[1], RTLD_NOW);
    EXPECT(plugin != nullptr);
    EXPECT(CountThreads() == 1);

    std::atomic<int> count{0};
    reinterpret_cast<void (*)(std::atomic<int>&, int)>(dlsym(plugin, "CountInPlugin"))(count, 50);
    EXPECT(CountThreads() > 1);

    EXPECT(dlclose(plugin) == 0);
    EXPECT(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) == nullptr);
    EXPECT(count == 50);
    EXPECT(jobpool::test::PollUntil([] { return CountThreads() == 1; }));
    // A fork handler left behind would now jump into unmapped code.
    EXPECT(jobpool::test::ExitCodeOf([] {}) == 0);
  }
}
