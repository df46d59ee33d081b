#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

int main(int argc, char** argv) {
  // Output to a pipe is otherwise buffered, and the log of a hang would lack its last lines.
  std::cout << std::unitbuf;
  return doctest::Context(argc, argv).run();
}
