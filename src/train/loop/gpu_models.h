#pragma once

#include "runtime/runtime.h"

namespace dalle {

// What start_runtime would give on the GPU that --gpu_model names. Nothing may run on it.
Runtime planned_runtime(const std::string& gpu_model, const RuntimeOptions& options);

}  // namespace dalle
