// JOBPOOL_CHECK(condition) states an invariant. Test builds, which define JOBPOOL_CHECKS, abort if
// it does not hold. Other builds compile the condition but do not evaluate it.
#pragma once

#include <os/process.hpp>

#ifdef JOBPOOL_CHECKS
#define JOBPOOL_CHECK(...) ((__VA_ARGS__) ? void() : os::FailCheck(__FILE__, #__VA_ARGS__))
#else
#define JOBPOOL_CHECK(...) static_cast<void>(false && (__VA_ARGS__))
#endif
