#pragma once

#include <torch/types.h>

namespace dalle {

// As torch::linear; `bias` may be undefined. On the CPU it is our kernel where that outruns
// LibTorch's. Ours adds the bias as it goes, and is one step for autograd.
torch::Tensor fast_linear(const torch::Tensor& x, const torch::Tensor& weight,
                          const torch::Tensor& bias);
// Always by our kernel, for tensors that suit it.
torch::Tensor kernel_linear(const torch::Tensor& x, const torch::Tensor& weight,
                            const torch::Tensor& bias);

// result = left * right, or with `adds` that much more. Matrices of one type, and no gradient.
void multiply_into(const torch::Tensor& result, const torch::Tensor& left,
                   const torch::Tensor& right, bool adds = false);

}  // namespace dalle
