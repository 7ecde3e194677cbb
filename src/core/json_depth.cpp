#include "dalle/core/json_depth.h"

#include <cstdint>

#include "dalle/core/error.h"

namespace dalle {

bool is_shallow_json(std::string_view text) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size() && depth <= kMaxJsonDepth; ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return depth <= kMaxJsonDepth;
}

std::string_view shallow_json(std::string_view text) {
  if (!is_shallow_json(text)) {
    throw InputError("its JSON is nested too deeply: the limit is ", kMaxJsonDepth, " levels");
  }
  return text;
}

}  // namespace dalle
