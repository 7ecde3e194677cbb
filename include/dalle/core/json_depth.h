#pragma once

#include <string_view>

// Copying, comparing and printing a JSON value recurse, so text from a user's file is measured
// before it is parsed. The parser's own way to do so, a callback, makes it quadratic.
namespace dalle {

constexpr int kMaxJsonDepth = 32;

// Whether no more than kMaxJsonDepth lists and objects are open at once. It need not be valid JSON.
bool is_shallow_json(std::string_view text);

// Returns `text`. An InputError unless it is shallow.
std::string_view shallow_json(std::string_view text);

}  // namespace dalle
