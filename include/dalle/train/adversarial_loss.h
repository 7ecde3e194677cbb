#pragma once

#include "dalle/models/vae/discriminator.h"
#include "dalle/train/shared_batch.h"

namespace dalle {

struct AdversarialInput {
  torch::Tensor pixels;
  torch::Tensor decoded;
  torch::Tensor reconstruction_loss;
  torch::Tensor last_weight;  // of the decoder
  SharedBatch batch;
};

// The gradient of each loss reaches only its own model.
struct AdversarialLoss {
  torch::Tensor generator;
  // Makes its gradient at the last weight as large as the reconstruction loss's (Esser et al.
  // 2021).
  torch::Tensor adaptive_weight;
  torch::Tensor discriminator;  // the hinge loss
};

AdversarialLoss adversarial_loss(const Discriminator& discriminator, const AdversarialInput& input);

}  // namespace dalle
