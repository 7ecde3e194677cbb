#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include <functional>

#include "dalle/ops/cpu_kernels.h"

namespace dalle {

using torch::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Keeps one object that is no tensor for the backward pass, where `kept` finds it.
template <class Held>
void keep(AutogradContext* context, const c10::intrusive_ptr<Held>& held) {
  context->saved_data["held"] = c10::IValue::make_capsule(held);
}

template <class Held>
c10::intrusive_ptr<Held> kept(AutogradContext* context) {
  return c10::static_intrusive_pointer_cast<Held>(context->saved_data["held"].toCapsule());
}

// A linear map of one dense tensor to another of the same shape, or with `backwards` its transpose.
using LinearKernel = std::function<void(const float* input, float* output, bool backwards)>;

// Runs it with a gradient.
Tensor apply_linear_kernel(const Tensor& input, LinearKernel kernel);

}  // namespace dalle
