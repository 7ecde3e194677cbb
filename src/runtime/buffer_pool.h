#pragma once

#include "runtime/tensor.h"

namespace dalle {

// Hands out large CPU tensors again once nothing else refers to them. glibc cannot put an aligned
// block back into the hole that an equal one left, so its heap would grow by half. A GPU's
// allocator needs no such help.
class BufferPool {
 public:
  Tensor empty(at::IntArrayRef shape, const torch::TensorOptions& options) {
    if (!options.device().is_cpu()) {
      return torch::empty(shape, options);
    }
    const int64_t values = c10::multiply_integers(shape);
    const auto free = std::ranges::find_if(buffers_, [&](const Tensor& buffer) {
      return buffer.numel() == values && buffer.dtype() == options.dtype() &&
             buffer.storage().use_count() == 1;
    });
    return (free != buffers_.end() ? *free : buffers_.emplace_back(torch::empty(values, options)))
        .view(shape);
  }

 private:
  std::vector<Tensor> buffers_;
};

}  // namespace dalle
