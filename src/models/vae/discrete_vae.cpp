#include "models/vae/discrete_vae.h"

#include "models/vae/layers.h"
#include "models/vae/relaxed_draw.h"
#include "ops/linear.h"
#include "ops/recomputation.h"

namespace dalle {

namespace nn = torch::nn;

void DiscreteVaeOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  declare_image_size(options, image_size, image_width);
  options.add("transparent", transparent, "Learn an alpha channel too");
  options.add("num_tokens", num_tokens, {2, 1 << 20}, "Size of the codebook");
  options.add("num_layers", num_layers, {1, 10}, "Number of 2x downsampling layers");
  options.add("num_resnet_blocks", num_resnet_blocks, {0, 64},
              "Residual blocks in the encoder, and in the decoder");
  options.add("emb_dim", emb_dim, {1, 16384}, "Codebook embedding dimension");
  options.add("hidden_dim", hidden_dim, {1, 8192}, "Channels of the convolutions");
}

ImageGeometry DiscreteVaeOptions::geometry() const {
  return {.image_size = static_cast<int>(image_size),
          .channels = transparent ? 4 : 3,
          .grid = halved_grid(size(), num_layers),
          .codebook_size = num_tokens,
          .image_width = static_cast<int>(image_width)};
}

DiscreteVae::DiscreteVae(const DiscreteVaeOptions& options) : options_(options) {
  const int64_t channels = geometry().channels;
  const int64_t width = options.hidden_dim;
  codebook_ = register_parameter("codebook", torch::randn({options.num_tokens, options.emb_dim}));

  const auto encoder = add_group(*this, "encoder");
  const auto down = add_group(*encoder, "down");
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    const auto shape =
        nn::Conv2dOptions(layer == 0 ? channels : width, width, 4).stride(2).padding(1);
    down_.emplace_back(down->register_module(std::to_string(layer), nn::Conv2d(shape)));
  }
  encoder_blocks_ = add_residual_blocks(*encoder);
  to_logits_ = encoder->register_module("to_logits", same_size_conv(width, options.num_tokens, 1));

  const auto decoder = add_group(*this, "decoder");
  if (options.num_resnet_blocks > 0) {
    from_codes_ = decoder->register_module("from_codes", same_size_conv(options.emb_dim, width, 1));
  }
  decoder_blocks_ = add_residual_blocks(*decoder);
  const auto up = add_group(*decoder, "up");
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    const int64_t from = layer == 0 && from_codes_.is_empty() ? options.emb_dim : width;
    const auto shape = nn::ConvTranspose2dOptions(from, width, 4).stride(2).padding(1);
    up_.emplace_back(up->register_module(std::to_string(layer), nn::ConvTranspose2d(shape)));
  }
  to_pixels_ = decoder->register_module("to_pixels", same_size_conv(width, channels, 1));
}

std::vector<DiscreteVae::ResidualBlock> DiscreteVae::add_residual_blocks(nn::Module& parent) const {
  const int64_t width = options_.hidden_dim;
  const auto group = add_group(parent, "blocks");
  std::vector<ResidualBlock> blocks;
  for (int64_t index = 0; index < options_.num_resnet_blocks; ++index) {
    const auto block = add_group(*group, std::to_string(index));
    blocks.push_back({.first = block->register_module("first", same_size_conv(width, width, 3)),
                      .second = block->register_module("second", same_size_conv(width, width, 3)),
                      .mix = block->register_module("mix", same_size_conv(width, width, 1))});
  }
  return blocks;
}

Tensor DiscreteVae::normalise(const Tensor& pixels) {
  Tensor normalised = pixels.clone(torch::MemoryFormat::ChannelsLast);
  normalised.narrow(1, 0, 3).mul_(2).sub_(1);
  return normalised;
}

Tensor DiscreteVae::denormalise(const Tensor& normalised) {
  Tensor pixels = normalised.clone();
  pixels.narrow(1, 0, 3).add_(1).div_(2);
  return pixels;
}

Tensor DiscreteVae::run_blocks(const std::vector<ResidualBlock>& blocks, Tensor x) {
  for (const ResidualBlock& block : blocks) {
    x = x + run_convolution(
                block.mix,
                run_convolution(block.second, run_convolution(block.first, x).relu_()).relu_());
  }
  return x;
}

Tensor DiscreteVae::logits(const Tensor& pixels) {
  Tensor x = normalise(pixels);
  for (const nn::Conv2d& layer : down_) {
    x = run_convolution(layer, x).relu_();
  }
  return run_convolution(to_logits_, run_blocks(encoder_blocks_, x)).permute({0, 2, 3, 1});
}

Tensor DiscreteVae::run_decoder(const Tensor& codes) {
  Tensor x = codes.permute({0, 3, 1, 2});
  if (!from_codes_.is_empty()) {
    x = run_blocks(decoder_blocks_, run_convolution(from_codes_, x));
  }
  for (const nn::ConvTranspose2d& layer : up_) {
    x = run_convolution(layer, x).relu_();
  }
  return run_convolution(to_pixels_, x);
}

Tensor DiscreteVae::encode_grid(const Tensor& pixels) {
  return logits(pixels).argmax(-1);
}

Tensor DiscreteVae::decode_grid(const Tensor& tokens) {
  return denormalise(run_decoder(torch::embedding(codebook_, tokens)));
}

VaeLoss DiscreteVae::loss(const Tensor& pixels, const VaeLossOptions& options, double temperature,
                          const NoiseKey& noise) {
  const auto encoder = [this](const Tensor& x) { return logits(x).to(torch::kFloat); };
  const auto draw_codes = [=, this](const Tensor& x) {
    return fast_linear(relaxed_draw(x, temperature, options, noise.fork("gumbel")), codebook_.t(),
                       {});
  };
  // The decoder's activations are needed first, so recomputing them would save nothing.
  const Tensor scores = recomputed_if(options.recomputes, encoder, pixels);
  const Tensor decoded =
      run_decoder(recomputed_if(options.recomputes, draw_codes, scores)).to(torch::kFloat);

  const Tensor error = options.pixel_error(decoded, normalise(pixels));
  VaeLoss loss{.total = error, .reconstruction = error, .decoded = denormalise(decoded)};
  if (options.kl_loss_weight > 0) {
    const Tensor kl = kl_from_uniform(scores);
    loss.total = error + weighted_kl(kl, options);
    loss.kl = kl.mean();
  }
  return loss;
}

Footprint footprint_of(const DiscreteVaeOptions& options, const VaeLossOptions& loss) {
  const int64_t width = options.hidden_dim;
  const int64_t channels = options.geometry().channels;
  LayerCounter counter(options.size().mean_side(), channels);
  const auto residual_blocks = [&] {
    for (int64_t block = 0; block < options.num_resnet_blocks; ++block) {
      counter.convolve(width, 3).convolve(width, 3).convolve(width, 1);
    }
  };
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    counter.convolve(width, 4, 0.5);
  }
  residual_blocks();
  counter.convolve(options.num_tokens, 1).end_stage(loss.recomputes);
  count_relaxed_draw(counter, options.emb_dim, loss, loss.recomputes);
  if (options.num_resnet_blocks > 0) {
    counter.convolve(width, 1);
  }
  residual_blocks();
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    counter.convolve(width, 4, 2);
  }
  return counter.convolve(channels, 1).save(3).total();
}

}  // namespace dalle
