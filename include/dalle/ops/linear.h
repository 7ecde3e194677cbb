#pragma once

#include <torch/types.h>

namespace dalle {

// As torch::linear; `bias` may be undefined. Small weights on the CPU take our kernel, which adds
// the bias as it goes and is one step for autograd. With large ones LibTorch's is as fast.
torch::Tensor fast_linear(const torch::Tensor& x, const torch::Tensor& weight,
                          const torch::Tensor& bias);
// Always by our kernel, for tensors that suit it.
torch::Tensor kernel_linear(const torch::Tensor& x, const torch::Tensor& weight,
                            const torch::Tensor& bias);

}  // namespace dalle
