#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace http_server {

// A request target in absolute form, such as "http://localhost/sleep?ms=5" (RFC 9112, 3.2.2).
struct AbsoluteTarget {
  std::string scheme;  // in lower case
  std::string path_and_query;
};

// Nothing if it is malformed, or names a user or a fragment.
std::optional<AbsoluteTarget> ParseAbsoluteTarget(std::string_view target);

// Whether a Host field may have this value: a host with an optional port, or nothing.
bool IsValidHost(std::string_view value);

}  // namespace http_server
