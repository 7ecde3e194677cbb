#include "dalle/models/vae/vqgan.h"

#include "layers.h"

namespace dalle {
namespace {

using torch::Tensor;

Grid checked_grid(const VqganOptions& options) {
  constexpr int64_t kMaxLevels = 10;
  const int64_t levels = std::ssize(options.shape.ch_mult);
  if (levels < 1 || levels > kMaxLevels) {
    throw InputError("--ch_mult: expected 1 to ", kMaxLevels, " levels, got ", levels);
  }
  return halved_grid(options.image_size, levels - 1);
}

}  // namespace

void VqganOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  options.add("image_size", image_size, {2, 4096}, "Side of the square pictures, in pixels");
  options.add("num_tokens", num_tokens, {2, 1 << 20}, "Size of the codebook");
  options.add("emb_dim", emb_dim, {1, 16384}, "Width of the codebook");
  options.add_choice("quantiser", quantiser,
                     {{"nearest", Quantiser::kNearest},
                      {"logits", Quantiser::kLogits},
                      {"projected_logits", Quantiser::kProjectedLogits}},
                     "How features become tokens");
  options.add("black_level", black_level, {-10, 0}, "What the network sees for black; white is 1");
  shape.declare(options);
}

Vqgan::Vqgan(const VqganOptions& options) : options_(options), grid_(checked_grid(options)) {
  const int64_t latent = options.shape.z_channels;
  const int64_t features =
      options.quantiser == Quantiser::kLogits ? options.num_tokens : options.emb_dim;
  encoder_ = register_module("encoder", TamingNetwork::encoder(options.shape));
  to_features_ = register_module("to_features", same_size_conv(latent, features, 1));
  if (options.quantiser == Quantiser::kProjectedLogits) {
    to_logits_ = register_module("to_logits", same_size_conv(features, options.num_tokens, 1));
  }
  codebook_ = register_parameter("codebook", torch::randn({options.num_tokens, options.emb_dim}));
  from_codes_ = register_module("from_codes", same_size_conv(options.emb_dim, latent, 1));
  decoder_ = register_module("decoder", TamingNetwork::decoder(options.shape));
}

ImageGeometry Vqgan::geometry() const {
  return {.image_size = static_cast<int>(options_.image_size),
          .channels = 3,
          .grid = grid_,
          .codebook_size = options_.num_tokens};
}

Tensor Vqgan::encode_grid(const Tensor& pixels) {
  const double black = options_.black_level;
  const Tensor features =
      to_features_(encoder_->forward((pixels * (1 - black) + black).contiguous()));
  if (options_.quantiser != Quantiser::kNearest) {
    return (to_logits_.is_empty() ? features : to_logits_(features)).argmax(1);
  }
  // The squared distance, less the part that is the same for every row.
  return torch::linear(features.permute({0, 2, 3, 1}), -2 * codebook_, codebook_.square().sum(1))
      .argmin(-1);
}

Tensor Vqgan::decode_grid(const Tensor& tokens) {
  const double black = options_.black_level;
  const Tensor codes = torch::embedding(codebook_, tokens).permute({0, 3, 1, 2});
  return (decoder_->forward(from_codes_(codes)) - black) / (1 - black);
}

}  // namespace dalle
