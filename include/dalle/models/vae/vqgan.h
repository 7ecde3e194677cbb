#pragma once

#include <torch/nn/modules/conv.h>

#include "dalle/models/vae/image_tokenizer.h"
#include "dalle/models/vae/taming_network.h"

namespace dalle {

// How a cell's features become a token.
enum class Quantiser : uint8_t {
  kNearest,          // the closest codebook row
  kLogits,           // the features are logits, and the largest wins
  kProjectedLogits,  // the same after one more projection
};

struct VqganOptions {
  int64_t image_size = 256;
  int64_t num_tokens = 1024;
  int64_t emb_dim = 256;
  Quantiser quantiser = Quantiser::kNearest;
  double black_level = -1;
  TamingShape shape;

  void declare(OptionSet& options);
};

// taming-transformers' VQModel and GumbelVQ, and dalle-lightning's tokenizers on the same network.
class Vqgan final : public ImageTokenizer {
 public:
  static constexpr std::string_view kType = "vqgan";

  explicit Vqgan(const VqganOptions& options);

  ImageGeometry geometry() const override;
  std::string type() const override { return std::string(kType); }
  OptionValues settings() const override { return stored_values(options_); }

 private:
  torch::Tensor encode_grid(const torch::Tensor& pixels) override;
  torch::Tensor decode_grid(const torch::Tensor& tokens) override;

  VqganOptions options_;
  Grid grid_;
  std::shared_ptr<TamingNetwork> encoder_;
  torch::nn::Conv2d to_features_{nullptr};
  torch::nn::Conv2d to_logits_{nullptr};  // only for kProjectedLogits
  torch::Tensor codebook_;
  torch::nn::Conv2d from_codes_{nullptr};
  std::shared_ptr<TamingNetwork> decoder_;
};

}  // namespace dalle
