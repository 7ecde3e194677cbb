#pragma once

#include <torch/nn/modules/conv.h>

#include "models/vae/image_tokenizer.h"
#include "runtime/tensor.h"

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
};

// The discrete VAE of the DALL-E paper: four groups of bottleneck blocks each way.
class OpenAiVae final : public ImageTokenizer {
 public:
  static constexpr std::string_view kType = "openai";
  static constexpr int kGroups = 4;

  explicit OpenAiVae(const OpenAiVaeOptions& options);

  ImageGeometry geometry() const override;
  std::string type() const override { return std::string(kType); }
  OptionValues settings() const override { return stored_values(options_); }
  Tensor code_vectors() const override { return decoder_.input->weight.flatten(1).t(); }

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
  Tensor run(const Half& half, Tensor x, Direction direction) const;

  OpenAiVaeOptions options_;
  Grid grid_;
  Half encoder_;
  Half decoder_;
};

}  // namespace dalle
