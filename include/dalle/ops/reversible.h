#pragma once

#include <torch/types.h>

#include <functional>

namespace dalle {

struct ResidualBranch {
  // Must give the same result each time, and stay callable until the backward pass.
  std::function<torch::Tensor(const torch::Tensor&)> function;
  std::vector<torch::Tensor> weights;  // all that it reads and that are trained
};

// A reversible network (Gomez et al. 2017). Two streams start as `input`, and the branches take
// turns to read one and add to the other; the result is the mean of the two. Only the last streams
// are kept. The backward pass recovers the others by subtraction, running each branch once more.
torch::Tensor reversible_stack(const torch::Tensor& input, std::vector<ResidualBranch> branches);

// The definition, which keeps every activation.
torch::Tensor plain_reversible_stack(const torch::Tensor& input,
                                     const std::vector<ResidualBranch>& branches);

}  // namespace dalle
