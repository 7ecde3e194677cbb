#pragma once

#include "runtime/tensor.h"

namespace dalle {

// As torch::linear; `bias` may be undefined. On the CPU it is our kernel where that outruns
// LibTorch's. Ours adds the bias as it goes, and is one step for autograd.
Tensor fast_linear(const Tensor& x, const Tensor& weight, const Tensor& bias);
// Always by our kernel, for tensors that suit it.
Tensor kernel_linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

// result = left * right, or with `adds` that much more. Matrices of one type, and no gradient.
void multiply_into(const Tensor& result, const Tensor& left, const Tensor& right,
                   bool adds = false);
// x [..., inputs] times matrix [inputs, outputs], in the type of x. No gradient.
Tensor multiply_rows(const Tensor& x, const Tensor& matrix);

// A linear layer of fp32 weights under autocast, without autocast's passes over them: it reads
// their 16-bit copy, and the product for their gradient writes fp32, or adds to it.
// As torch::linear, with products in `type`. `bias` may be undefined.
Tensor mixed_linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
                    torch::ScalarType type);

// A linear layer whose weight is frozen and in 16 bits, with products in the surrounding
// AutocastScope's type. It converts the weight again for the backward pass, and so keeps no copy.
Tensor frozen_linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

// As multiply_into, where the result may be fp32 and the factors 16-bit.
void multiply_widening(const Tensor& result, const Tensor& left, const Tensor& right, bool adds);

}  // namespace dalle
