#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include <functional>

#include "dalle/ops/cpu_kernels.h"

namespace dalle {

using torch::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// A linear map of one dense tensor to another of the same shape, or with `backwards` its transpose.
using LinearKernel = std::function<void(const float* input, float* output, bool backwards)>;

// Runs it with a gradient.
Tensor apply_linear_kernel(const Tensor& input, LinearKernel kernel);

}  // namespace dalle
