#pragma once

#include <cstdint>
#include <string_view>

// Messages for a person, on standard error. Safe to call from any thread.
namespace dalle::log {

void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
// As `info`, but `speak_as` never drops it.
void notice(std::string_view message);

enum class Level : uint8_t { kInfo, kWarning, kError };

// For one of several processes that share a screen: from now on its messages start with `name`, and
// those below `least` are dropped.
void speak_as(std::string_view name, Level least);

// Whether standard error is a terminal, on which a line can be redrawn.
bool is_terminal();

// Draws a line that the next message or status overwrites. Only for a terminal.
void status(std::string_view line);

}  // namespace dalle::log
