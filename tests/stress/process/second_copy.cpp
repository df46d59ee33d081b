// A plug-in with its own copy of the library, for second_copy_host.cpp.

#include "stress/process/second_copy.hpp"

extern "C" void ActInsideFromPlugin(jobpool::Pool& pool) { jobpool::test::ActInside(pool); }

extern "C" void WithPluginPool(void (*use)(jobpool::Pool&)) {
  jobpool::Pool pool(1, 0);
  use(pool);
}
