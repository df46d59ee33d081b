#pragma once

#include <array>
#include <ctime>
#include <string>

namespace http_server {

// The time now, as the Date field has it. The names are English because the locale stays "C".
inline std::string HttpDate() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", &parts)};
}

}  // namespace http_server
