#pragma once

#include <torch/types.h>

namespace dalle {

// From the CPU it goes through pinned memory, so that the host does not wait for a GPU.
inline torch::Tensor to_device(const torch::Tensor& tensor, torch::Device device) {
  return tensor.is_cpu() && device.is_cuda()
             ? tensor.contiguous().pin_memory().to(device, /*non_blocking=*/true)
             : tensor.to(device);
}

}  // namespace dalle
