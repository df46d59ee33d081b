// This program and the plug-in named by argv[1] each link the static library, and so each has its
// own thread-local storage. Each lends the other a pool.

#include <dlfcn.h>

#include "stress/expect.hpp"
#include "stress/process/second_copy.hpp"

int main(int argc, char** argv) {
  using jobpool::Pool;
  EXPECT(argc == 2);
  void* plugin = dlopen(argv[1], RTLD_NOW);
  EXPECT(plugin != nullptr);
  const auto act_inside =
      reinterpret_cast<decltype(&ActInsideFromPlugin)>(dlsym(plugin, "ActInsideFromPlugin"));
  const auto with_plugin_pool =
      reinterpret_cast<decltype(&WithPluginPool)>(dlsym(plugin, "WithPluginPool"));
  EXPECT(act_inside != nullptr && with_plugin_pool != nullptr);

  Pool own(1, 0);
  own.Submit([&] { act_inside(own); }).Get();

  with_plugin_pool([](Pool& lent) { lent.Submit([&] { jobpool::test::ActInside(lent); }).Get(); });
}
