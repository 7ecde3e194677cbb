#pragma once

#include <iostream>
#include <optional>

#include "dalle/cli/commands.h"
#include "dalle/core/command_line.h"
#include "foreign_flags.h"

namespace dalle::cli {

// The options that the arguments give, or nothing after printing --help.
template <class Options>
std::optional<Options> parse(const Command& command, const Arguments& arguments) {
  Options options;
  OptionSet flags = declared(options);
  add_foreign_flags(command, flags);
  const ParsedCommandLine parsed = parse_command_line(command, flags, arguments);
  if (!parsed.help.empty()) {
    std::cout << parsed.help;
    return std::nullopt;
  }
  if constexpr (requires { options.given; }) {
    options.given = parsed.given;
  }
  return options;
}

}  // namespace dalle::cli
