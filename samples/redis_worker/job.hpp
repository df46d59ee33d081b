#pragma once

#include <string>

#include "entry.hpp"

namespace redis_worker {

// The work, which a real program replaces with its own: sleeps for the field `ms` if there is one,
// then factorises the field `n`, as in "12: 2 2 3". Throws on a field that it cannot use.
std::string RunJob(const Entry& entry);

}  // namespace redis_worker
