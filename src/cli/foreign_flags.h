#pragma once

#include "dalle/core/command_line.h"

namespace dalle::cli {

// Adds the flags of DALLE-pytorch and dalle-lightning that are not our own options: other names for
// ours, and those that only get an answer.
void add_foreign_flags(const Command& command, OptionSet& options);

}  // namespace dalle::cli
