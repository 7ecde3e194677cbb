#pragma once

#include "dalle/runtime/noise.h"

namespace dalle {

// Dropout whose mask comes from `key`. The first dimension of `input` counts samples.
inline torch::Tensor seeded_dropout(const torch::Tensor& input, double rate, const NoiseKey& key) {
  if (rate == 0) {
    return input;
  }
  return input.masked_fill(uniform_noise(key, input.sizes(), input.device()) < rate, 0) /
         (1 - rate);
}

}  // namespace dalle
