#pragma once

#include "core/options.h"

namespace dalle::cli {

// --deepspeed_config, which sets a trainer's own options. The set must stay where it is.
void add_deepspeed_config_flag(OptionSet& options);
// Adds the options that such a file always sets, so that a resumed run's values do not replace
// them.
std::set<std::string> with_deepspeed_stage(std::set<std::string> given);

}  // namespace dalle::cli
