#include "dalle/models/vae/trainable_tokenizer.h"

namespace dalle {

void VaeLossOptions::declare(OptionSet& options) {
  options.begin_group("Loss", Lifetime::kRun);
  options.add("smooth_l1_loss", smooth_l1_loss, "Smooth L1 instead of the squared error");
  options.add("l1_loss", l1_loss, "The absolute error instead (default for the *gan models)");
  options.add(
      "kl_loss_weight", kl_loss_weight, {0, 1e6},
      "Weight of the KL term, which is summed over the batch and the cells as in DALLE-pytorch");
  options.add("straight_through", straight_through,
              "Decode one-hot codes while training, as sampling will");
  options.add("reinmax", reinmax, "Straight-through, with ReinMax's more accurate gradient");
  options.add("quant_beta", quant_beta, {0, 1e3},
              "Weight of the term that keeps features near their codes");
  options.add("codebook_weight", codebook_weight, {0, 1e3},
              "Weight of that term and of the one that moves codes to their features");
  options.add("dropout", dropout, {0, 0.99}, "Dropout within the residual blocks");
}

torch::Tensor VaeLossOptions::pixel_error(const torch::Tensor& decoded,
                                          const torch::Tensor& target) const {
  if (smooth_l1_loss) {
    return torch::smooth_l1_loss(decoded, target);
  }
  return l1_loss ? torch::l1_loss(decoded, target) : torch::mse_loss(decoded, target);
}

}  // namespace dalle
