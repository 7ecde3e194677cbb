#pragma once

#include <torch/nn/modules/conv.h>

#include "models/vae/network.h"
#include "models/vae/quantiser.h"

namespace dalle {

struct VqganOptions {
  int64_t image_size = 256;
  QuantiserOptions quantiser;
  bool two_scales = false;
  bool logit_laplace = false;
  double black_level = -1;
  NetworkShape shape;
  bool transparent = false;
  int64_t image_width = 0;

  void declare(OptionSet& options);
  // Those that train_vae takes as they are.
  void declare_flags(OptionSet& options);

  int channels() const { return transparent ? 4 : 3; }
  ImageSize size() const { return {image_width, image_size}; }
  // An InputError if the options do not fit together.
  ImageGeometry geometry() const;
};

// Every tokenizer that is an encoder, a quantiser and a decoder: taming-transformers' VQModel and
// GumbelVQ, dalle-lightning's, and FSQ.
//
// With two scales, the latent is first quantised at half its side, and then what those top codes
// miss is quantised at the whole side, with the same codebook. The top tokens are the grid's first
// rows, so the transformer draws the outline before the detail.
class Vqgan final : public TrainableTokenizer {
 public:
  static constexpr std::string_view kType = "vqgan";

  explicit Vqgan(const VqganOptions& options);

  ImageGeometry geometry() const override { return options_.geometry(); }
  std::string type() const override { return std::string(kType); }
  OptionValues settings() const override { return stored_values(options_); }
  Tensor code_vectors() const override;

  VaeLoss loss(const Tensor& pixels, const VaeLossOptions& options, double temperature,
               const NoiseKey& noise) override;
  Tensor last_weight() const override { return decoder_->last_weight(); }
  Tensor nearest_codebook() const override { return quantiser_->nearest_codebook(); }

 private:
  // From features to codes, both [batch, rows, columns, width].
  using Quantise = std::function<Tensor(const Tensor& features)>;

  Tensor encode_grid(const Tensor& pixels) override;
  Tensor decode_grid(const Tensor& tokens) override;

  // Calls `quantise` for each scale, the top first, and returns the decoder's input.
  Tensor through_scales(const Tensor& latent, const Quantise& quantise) const;
  // Pixels as the network sees them.
  Tensor signal_of(const Tensor& pixels) const;
  Tensor pixels_of(const Tensor& output) const;

  VqganOptions options_;
  std::shared_ptr<Network> encoder_;
  std::unique_ptr<Quantiser> quantiser_;
  torch::nn::Conv2d to_features_{nullptr};
  torch::nn::Conv2d from_codes_{nullptr};
  torch::nn::Conv2d to_top_{nullptr};
  torch::nn::ConvTranspose2d from_top_{nullptr};
  std::shared_ptr<Network> decoder_;
};

Footprint footprint_of(const VqganOptions& options, const VaeLossOptions& loss);

// The DALL-E paper's reconstruction loss, appendix A.3: the mean negative log-density of the pixels
// under Laplace distributions of their logits. `output` holds the means, then the log-scales.
Tensor logit_laplace_loss(const Tensor& output, const Tensor& pixels);

}  // namespace dalle
