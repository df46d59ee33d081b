#include <os/process.hpp>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace jobpool::os {

void FailCheck(std::string_view file, std::string_view condition) {
  PrintLine({"jobpool: ", file, ": this should hold, but does not: ", condition});
  std::abort();
}

void PrintLine(std::initializer_list<std::string_view> parts) noexcept {
  std::array<char, 2048> line{};
  std::size_t size = 0;
  for (const std::string_view part : parts) {
    for (const char c : part.substr(0, line.size() - 1 - size)) {
      line[size++] = static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
    }
  }
  line[size++] = '\n';
  std::fwrite(line.data(), 1, size, stderr);
  // Windows buffers it when it is redirected, and a crash would lose the line.
  std::fflush(stderr);
}

}  // namespace jobpool::os
