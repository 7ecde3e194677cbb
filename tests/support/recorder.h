#pragma once

#include "dalle/runtime/cuda_graph.h"

namespace dalle {

// What record_cuda_graph does, on the CPU: the replay repeats LibTorch's operations on the same
// tensors, with every number from the host frozen. Reading a tensor's value is an error.
Work record_operations(const Work& work);

}  // namespace dalle
