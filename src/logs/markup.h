#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Turns text and numbers into pieces of a page.
namespace dalle {

// One line of UTF-8: without bytes that are no character, and with spaces for control characters.
std::string printable(std::string_view text);

// For an HTML element or a quoted attribute. Text past 1,000 bytes becomes an ellipsis.
std::string escaped(std::string_view text);

// Four significant digits, or all those of a whole part under a billion.
std::string format_value(double value);

// "12,345".
std::string format_count(int64_t count);

std::string png_data_url(std::string_view png);

}  // namespace dalle
