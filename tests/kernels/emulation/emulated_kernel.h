#pragma once

#include <memory>

#include "dalle/kernels/attention_kernel.h"

namespace dalle {

// The shipped CUDA kernel, as a GPU of this compute capability would run it, over host memory.
std::shared_ptr<const AttentionKernel> emulated_cuda_kernel(int capability);

}  // namespace dalle
