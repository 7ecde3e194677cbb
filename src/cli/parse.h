#pragma once

#include <ATen/Parallel.h>

#include <iostream>
#include <optional>

#include "cli/commands.h"
#include "cli/deepspeed_config.h"
#include "core/command_line.h"

namespace dalle::cli {

// Adds the flags of DALLE-pytorch and dalle-lightning that are not our own options: other names for
// ours, and those that only get an answer.
void add_foreign_flags(const Command& command, OptionSet& options);

// For a command that has no RuntimeOptions. One that only loads pictures spends its threads there.
inline void add_threads_flag(OptionSet& flags) {
  const auto has = [&](const char* name) { return std::ranges::count(flags.names(), name) > 0; };
  if (has("threads")) {
    return;
  }
  flags.begin_group("Runtime", Lifetime::kInvocation);
  if (has("num_workers")) {
    flags.add_alias("threads", "num_workers");
    return;
  }
  const auto parse = [](const std::string& text) {
    at::set_num_threads(static_cast<int>(parse_whole_number(text, {1, 1024})));
  };
  flags.add({"threads", "CPU threads for arithmetic (default: one per core)", "N", parse,
             [] { return ""; }});
}

// The options that the arguments give, or nothing after printing --help.
template <class Options>
std::optional<Options> parse(const Command& command, const Arguments& arguments) {
  Options options;
  OptionSet flags = declared(options);
  add_threads_flag(flags);
  add_foreign_flags(command, flags);
  const ParsedCommandLine parsed = parse_command_line(command, flags, arguments);
  if (!parsed.help.empty()) {
    std::cout << parsed.help;
    return std::nullopt;
  }
  if constexpr (requires { options.given; }) {
    options.given = with_deepspeed_stage(parsed.given);
  }
  if constexpr (requires { options.read_other_sections(parsed.configs); }) {
    options.read_other_sections(parsed.configs);
  }
  return options;
}

}  // namespace dalle::cli
