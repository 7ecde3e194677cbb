#include "dispatch.cuh"

namespace dalle {

std::shared_ptr<const AttentionKernel> cuda_attention_kernel(int capability) {
  return std::make_shared<gpu::CudaAttention>(capability);
}

}  // namespace dalle
