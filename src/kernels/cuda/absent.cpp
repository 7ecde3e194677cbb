// Takes the place of attention.cu in a build without nvcc.

#include "dalle/kernels/cuda/attention.h"

namespace dalle {

std::shared_ptr<const AttentionKernel> cuda_attention_kernel(int /*capability*/) {
  return nullptr;
}

}  // namespace dalle
