#include "dalle/data/sample.h"

#include "dalle/core/error.h"
#include "dalle/text/unicode.h"

namespace dalle {

std::vector<std::string> parse_caption_file(std::string_view bytes) {
  // UTF-16 without a byte-order mark is valid UTF-8, but for being half zeros.
  if (!is_utf8(bytes) || bytes.find('\0') != std::string::npos) {
    throw InputError("its caption is not UTF-8");
  }
  require_few_marks(bytes);
  std::vector<std::string> captions = split(without_byte_order_mark(bytes), "\r\n");
  if (captions.empty()) {
    throw InputError("its caption is blank");
  }
  return captions;
}

}  // namespace dalle
