#pragma once

#include "dalle/runtime/noise.h"

namespace dalle {

// softmax((logits + Gumbel noise) / temperature) along the last dimension. The first counts
// samples.
torch::Tensor gumbel_softmax(const torch::Tensor& logits, double temperature,
                             const NoiseKey& noise);
torch::Tensor plain_gumbel_softmax(const torch::Tensor& logits, double temperature,
                                   const NoiseKey& noise);

}  // namespace dalle
