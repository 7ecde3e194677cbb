#pragma once

#include <torch/nn/modules/conv.h>

#include "models/vae/trainable_tokenizer.h"

namespace dalle {

struct DiscreteVaeOptions {
  int64_t image_size = 128;
  bool transparent = false;
  int64_t num_tokens = 8192;
  int64_t num_layers = 3;
  int64_t num_resnet_blocks = 2;
  int64_t emb_dim = 512;
  int64_t hidden_dim = 256;
  int64_t image_width = 0;

  void declare(OptionSet& options);

  ImageSize size() const { return {image_width, image_size}; }
  // An InputError if the options do not fit together.
  ImageGeometry geometry() const;
};

// DALLE-pytorch's DiscreteVAE: convolutions around a codebook, trained through a Gumbel-softmax.
class DiscreteVae final : public TrainableTokenizer {
 public:
  static constexpr std::string_view kType = "dvae";

  explicit DiscreteVae(const DiscreteVaeOptions& options);

  ImageGeometry geometry() const override { return options_.geometry(); }
  std::string type() const override { return std::string(kType); }
  OptionValues settings() const override { return stored_values(options_); }
  Tensor code_vectors() const override { return codebook_; }

  // [batch, grid height, grid width, num_tokens]
  Tensor logits(const Tensor& pixels);

  VaeLoss loss(const Tensor& pixels, const VaeLossOptions& options, double temperature,
               const NoiseKey& noise) override;
  Tensor last_weight() const override { return to_pixels_->weight; }

 private:
  struct ResidualBlock {
    torch::nn::Conv2d first;
    torch::nn::Conv2d second;
    torch::nn::Conv2d mix;
  };

  Tensor encode_grid(const Tensor& pixels) override;
  Tensor decode_grid(const Tensor& tokens) override;

  std::vector<ResidualBlock> add_residual_blocks(torch::nn::Module& parent) const;
  static Tensor run_blocks(const std::vector<ResidualBlock>& blocks, Tensor x);
  // From codebook rows [batch, grid height, grid width, emb_dim] to normalised pixels.
  Tensor run_decoder(const Tensor& codes);
  // Colours go from [0, 1] to [-1, 1]; alpha stays.
  static Tensor normalise(const Tensor& pixels);
  static Tensor denormalise(const Tensor& normalised);

  DiscreteVaeOptions options_;
  Tensor codebook_;
  std::vector<torch::nn::Conv2d> down_;
  std::vector<ResidualBlock> encoder_blocks_;
  torch::nn::Conv2d to_logits_{nullptr};
  torch::nn::Conv2d from_codes_{nullptr};  // only with residual blocks
  std::vector<ResidualBlock> decoder_blocks_;
  std::vector<torch::nn::ConvTranspose2d> up_;
  torch::nn::Conv2d to_pixels_{nullptr};
};

Footprint footprint_of(const DiscreteVaeOptions& options, const VaeLossOptions& loss);

}  // namespace dalle
