// Standard input and output. Every failure is a std::system_error.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "block.hpp"

namespace pgzip {

// Cuts stdin into blocks, at the same places however the bytes arrive. For one thread.
class BlockReader {
 public:
  BlockReader();

  // Waits until stdin has something to read; false once the last block has been handed out. If
  // stdout's reader leaves meanwhile, fails as a write would.
  bool WaitForInput() const;

  // The next block. Nothing at the end, or when stdin pauses; a later call carries on from there.
  std::optional<std::unique_ptr<Block>> Next();

  // Takes back a block that has been written, to fill it again.
  void Recycle(std::unique_ptr<Block> block);

 private:
  std::unique_ptr<Block> BlockAfter(const Block& previous);

  std::unique_ptr<Block> filling_;  // null after the last
  std::vector<std::unique_ptr<Block>> spares_;
};

void WriteToStdout(std::span<const unsigned char> bytes);

// Some file systems report a full disk only now.
void CloseStdout();

}  // namespace pgzip
