#pragma once

#include <string>
#include <string_view>

namespace dalle {

// What CLIP does to text before it splits it: HTML entities are decoded; ligatures, full-width
// forms and curly quotes become plain; control characters go; then NFC and lower case. Unlike the
// ftfy library that CLIP calls, this does not guess at text that was decoded wrongly (mojibake).
std::string clean_for_clip(std::string_view text);

}  // namespace dalle
