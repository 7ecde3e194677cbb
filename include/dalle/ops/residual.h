#pragma once

#include <torch/types.h>

namespace dalle {

struct ResidualInput {
  torch::Tensor stream;  // [..., width]
  torch::Tensor branch;  // [..., width]
  torch::Tensor scale;   // [width], as are the norm's weight and bias
  torch::Tensor norm_weight;
  torch::Tensor norm_bias;
};

struct NormedStream {
  torch::Tensor stream;
  torch::Tensor normed;
};

// stream + branch * scale, and its layer norm for the next branch.
NormedStream add_and_norm(const ResidualInput& input);
NormedStream plain_add_and_norm(const ResidualInput& input);

}  // namespace dalle
