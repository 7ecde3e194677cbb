#pragma once

#include <torch/nn/modules/conv.h>

#include "models/vae/trainable_tokenizer.h"

namespace dalle {

// The defaults are the published model's.
struct OpenAiVaeOptions {
  int64_t image_size = 256;
  int64_t num_tokens = 8192;
  int64_t blocks_per_group = 2;
  int64_t encoder_dim = 256;
  int64_t decoder_dim = 256;
  int64_t emb_dim = 128;
  int64_t image_width = 0;

  void declare(OptionSet& options);
  // An InputError if the size cannot be halved three times.
  ImageGeometry geometry() const;
};

// The discrete VAE of the DALL-E paper: four groups of bottleneck blocks each way.
class OpenAiVae final : public TrainableTokenizer {
 public:
  static constexpr std::string_view kType = "openai";
  static constexpr int kGroups = 4;

  explicit OpenAiVae(const OpenAiVaeOptions& options);
  // The published code's first weights, which keep the variance from layer to layer.
  void reset_parameters();

  ImageGeometry geometry() const override { return options_.geometry(); }
  std::string type() const override { return std::string(kType); }
  OptionValues settings() const override { return stored_values(options_); }
  Tensor code_vectors() const override { return decoder_.input->weight.flatten(1).t(); }

  // The paper's: logit-Laplace on a relaxed draw, and the KL term.
  VaeLoss loss(const Tensor& pixels, const VaeLossOptions& options, double temperature,
               const NoiseKey& noise) override;
  Tensor last_weight() const override { return decoder_.output->weight; }

 private:
  struct Block {
    torch::nn::Conv2d shortcut{nullptr};  // only where the width changes
    std::vector<torch::nn::Conv2d> convolutions;
  };
  struct Half {
    torch::nn::Conv2d input{nullptr};
    std::vector<Block> blocks;
    torch::nn::Conv2d output{nullptr};
  };
  enum class Direction : uint8_t { kDown, kUp };

  Tensor encode_grid(const Tensor& pixels) override;
  Tensor decode_grid(const Tensor& tokens) override;

  std::vector<Block> add_blocks(torch::nn::Module& parent, Direction direction) const;
  // From the input convolution's result to the output convolution's.
  Tensor run(const Half& half, Tensor x, Direction direction, bool recomputes = false) const;
  Tensor run_block(const Half& half, int64_t index, Tensor x, Direction direction) const;
  // [batch, num_tokens, rows, columns]
  Tensor logits(const Tensor& pixels, bool recomputes = false) const;

  OpenAiVaeOptions options_;
  Half encoder_;
  Half decoder_;
};

Footprint footprint_of(const OpenAiVaeOptions& options, const VaeLossOptions& loss);

}  // namespace dalle
