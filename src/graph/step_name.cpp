#include "graph/step_name.hpp"

#include <jobpool/detail/utf8.hpp>

#include <string_view>

namespace jobpool::detail {
namespace {

// False for the control characters, and for the two others that XML, and so SVG, forbids.
bool IsPrintableCharacter(std::string_view character) {
  if (character.size() == 1) return character >= " " && character != "\x7F";
  return character >= "\xC2\xA0" && character != "\xEF\xBF\xBE" && character != "\xEF\xBF\xBF";
}

}  // namespace

std::string NameOfStep(const StepNode& node, Newlines newlines) {
  if (node.label == nullptr) return '#' + std::to_string(node.index);
  const std::string text = ToUtf8(*node.label);
  std::string name;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view character = rest.substr(0, Utf8Length(rest));
    rest.remove_prefix(character.size());
    if (IsPrintableCharacter(character) || (character == "\n" && newlines == Newlines::kKept)) {
      name += character;
    } else {
      for (const char byte : character) AppendInHex(name, byte);
    }
  }
  return name;
}

}  // namespace jobpool::detail
