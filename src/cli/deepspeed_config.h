#pragma once

#include "core/options.h"

namespace dalle::cli {

// --deepspeed_config, which sets a trainer's own options. The set must stay where it is.
void add_deepspeed_config_flag(OptionSet& options);

}  // namespace dalle::cli
