#pragma once

#include "dalle/models/footprint.h"
#include "dalle/models/transformer/transformer.h"
#include "dalle/runtime/runtime.h"

namespace dalle {

TrainingFlops count_training_flops(Transformer& model);

// --flops_profiler: logs the count, and the time that a batch of random tokens takes.
void profile_flops(Transformer& model, const Runtime& runtime, int64_t batch_size);

}  // namespace dalle
