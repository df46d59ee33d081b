// The text of Pool::Describe.
#pragma once

#include <jobpool/pool.hpp>

#include <string>

namespace jobpool::detail {

std::string DescriptionOf(const Pool& pool, Engine& engine);

}  // namespace jobpool::detail
