#pragma once

// The host side: picks the instance for an element type and head size, and launches its passes.

#include <limits>
#include <stdexcept>
#include <string>

#include "backward.cuh"
#include "dalle/kernels/cuda/attention.h"
#include "forward.cuh"

namespace dalle::gpu {

class CudaAttention : public AttentionKernel {
 public:
  explicit CudaAttention(int capability) : capability_(capability) {}

  KernelFit fit(ElementType type, int head_dim) const override {
    if (head_dim > kMaxCudaHeadDim) {
      throw std::invalid_argument(
          "CUDA attention kernel: expected a head size of at most 128, got " +
          std::to_string(head_dim));
    }
    KernelFit fit;
    // Turing's tensor cores have no bf16.
    fit.type = type == ElementType::kBFloat16 && capability_ < 80 ? ElementType::kFloat32 : type;
    fit.head_dim = 32;
    while (fit.head_dim < head_dim) {
      fit.head_dim *= 2;
    }
    fit.tiles = tile_shape(fit.head_dim * (fit.type == ElementType::kFloat32 ? 4 : 2));
    return fit;
  }

  void forward(const AttentionProblem& problem) const override {
    run<ForwardPass>(problem, problem.by_query);
  }

  void backward(const AttentionProblem& problem) const override {
    run<QueryGradPass>(problem, problem.by_query);
    run<KeyGradPass>(problem, problem.by_key);
  }

 private:
  template <template <class> class Pass, class Element>
  static void run_with(const AttentionProblem& problem, int blocks) {
    switch (problem.head_dim) {
      case 32:
        return launch<Pass<Sizes<Element, 32>>>(problem, blocks);
      case 64:
        return launch<Pass<Sizes<Element, 64>>>(problem, blocks);
      case 128:
        return launch<Pass<Sizes<Element, 128>>>(problem, blocks);
      default:
        throw std::invalid_argument("CUDA attention kernel: the head size was not padded to fit");
    }
  }

  template <template <class> class Pass>
  static void run(const AttentionProblem& problem, const ScheduleView& schedule) {
    const int64_t blocks = int64_t{problem.batch} * problem.heads * schedule.tile_count;
    if (blocks > std::numeric_limits<int>::max()) {
      throw std::invalid_argument("CUDA attention kernel: the batch needs more than 2^31 blocks");
    }
    switch (problem.type) {
      case ElementType::kFloat32:
        return run_with<Pass, float>(problem, static_cast<int>(blocks));
      case ElementType::kFloat16:
        return run_with<Pass, Half>(problem, static_cast<int>(blocks));
      case ElementType::kBFloat16:
        return run_with<Pass, BFloat16>(problem, static_cast<int>(blocks));
    }
  }

  int capability_;
};

}  // namespace dalle::gpu
