#pragma once

#include <jobpool/version.hpp>

namespace jobpool::detail {

// Something that a pool's jobs use, and that so must live as long as its hooks do.
class Attachment {
 public:
  virtual ~Attachment() = default;
};

}  // namespace jobpool::detail
