#include "models/transformer/codebook_init.h"

#include <torch/utils.h>

#include <numbers>

namespace dalle {
namespace {

// With a mean of 0 in each column, and a mean square of 1.
Tensor standardised(const Tensor& rows) {
  const Tensor centred = rows - rows.mean(0);
  return centred / centred.square().mean().sqrt().clamp_min(1e-12);
}

// Random Fourier features (Rahimi and Recht 2007). The low frequencies tell a code's rough look,
// and the high ones tell it from its neighbours.
Tensor fourier_features(const Tensor& codes, int64_t dim) {
  const Tensor frequencies = torch::logspace(std::log10(0.5), std::log10(5), dim);
  const Tensor directions = torch::randn({codes.size(1), dim}) / std::sqrt(codes.size(1));
  const Tensor phases = torch::rand({dim}) * 2 * std::numbers::pi;
  return standardised((standardised(codes).mm(directions * frequencies) + phases).cos());
}

}  // namespace

void init_from_codebook(Transformer& model, const Tensor& codes, uint64_t seed) {
  // Small enough that training soon outweighs the random tables.
  constexpr double kEmbeddingScale = 0.3;
  // The most that a first logit can be, at any width.
  constexpr double kLargestLogit = 11;
  const torch::NoGradGuard no_grad;
  torch::manual_seed(derive_seed(seed, "codebook features"));
  const int64_t dim = model.options().dim;
  const Tensor features = fourier_features(codes.to(torch::kCPU, torch::kFloat), dim);
  for (const auto& [name, weight] : model.named_parameters().pairs()) {
    if (name == "image_embedding.weight") {
      weight.copy_(features * kEmbeddingScale);
    } else if (name == "image_head.weight") {
      weight.copy_(features * kLargestLogit / dim);
    } else if (name == "text_embedding.weight" || name == "text_positions" ||
               name == "image_rows" || name == "image_columns") {
      weight.mul_(kEmbeddingScale);
    }
  }
}

}  // namespace dalle
