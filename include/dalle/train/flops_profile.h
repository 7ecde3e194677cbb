#pragma once

#include "dalle/models/transformer/transformer.h"
#include "dalle/runtime/runtime.h"

namespace dalle {

// Of the matrix products for one sample, forward and backward, two to a multiply-add.
struct TrainingFlops {
  double projections = 0;
  double attention = 0;  // over the pairs that each pattern allows
  double head = 0;

  double total() const { return projections + attention + head; }
};

TrainingFlops count_training_flops(Transformer& model);

// --flops_profiler: logs the count, and the time that a batch of random tokens takes.
void profile_flops(Transformer& model, const Runtime& runtime, int64_t batch_size);

}  // namespace dalle
