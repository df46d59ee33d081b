// Turns any bytes into text, for formats that accept only UTF-8.
#pragma once

#include <jobpool/version.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace jobpool::detail {

// The length of the well-formed UTF-8 character that starts `text`, or 0 (Unicode, table 3-7).
inline std::size_t Utf8Length(std::string_view text) {
  const auto byte = [text](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  const unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < low || byte(1) > high) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

// Appends `byte` in the form "\xFF".
inline void AppendInHex(std::string& text, char byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const unsigned value = static_cast<unsigned char>(byte);
  text += {'\\', 'x', kDigits[value / 16], kDigits[value % 16]};
}

// Returns `bytes`, with each that is no part of a well-formed character written in hex.
inline std::string ToUtf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = Utf8Length(bytes);
    text += bytes.substr(0, length);
    if (length == 0) AppendInHex(text, bytes.front());
    bytes.remove_prefix(length != 0 ? length : 1);
  }
  return text;
}

}  // namespace jobpool::detail
