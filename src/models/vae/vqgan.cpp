#include "models/vae/vqgan.h"

#include "models/vae/layers.h"

namespace dalle {
namespace {

namespace nn = torch::nn;

Tensor channels_last(const Tensor& x) {
  return x.permute({0, 2, 3, 1}).to(torch::kFloat);
}

Tensor channels_first(const Tensor& x) {
  return x.permute({0, 3, 1, 2});
}

// The taming network attends at its last level, and at those of `attn_levels`.
void require_few_attended_cells(const NetworkShape& shape, ImageSize size) {
  constexpr int64_t kMaxAttendedCells = 32768;
  int64_t level = shape.halvings();
  for (const int64_t attended : shape.attn_levels) {
    level = std::min(level, attended);
  }
  if (const Grid grid = halved_grid(size, level); grid.cells() > kMaxAttendedCells) {
    throw InputError("attention over ", grid.height, " x ", grid.width,
                     " cells exceeds the limit of ", kMaxAttendedCells,
                     ". Lower --image_size, or attend at a smaller resolution.");
  }
}

}  // namespace

Tensor logit_laplace_loss(const Tensor& output, const Tensor& pixels) {
  const std::vector<Tensor> parts = output.chunk(2, 1);
  const Tensor x = within_margin(pixels);
  // A flat background would shrink the scale, and grow the gradient, without end.
  constexpr double kMinLogScale = -5;
  const Tensor log_scale = torch::softplus(parts[1] - kMinLogScale) + kMinLogScale;
  return ((x.logit() - parts[0]).abs() * (-log_scale).exp() + log_scale + (2 * x * (1 - x)).log())
      .mean();
}

void VqganOptions::declare_flags(OptionSet& options) {
  options.add_choice("quantiser", quantiser.kind, choices_of<QuantiserKind>(quantiser_types()),
                     "The quantiser, unless --model sets it");
  options.add("normalise_codes", quantiser.normalise_codes,
              "L2-normalise features and codes; best with an --emb_dim of about 8");
  options.add("fsq_levels", quantiser.fsq_levels, {2, 1 << 20},
              "FSQ's levels for each feature (default: factors of --num_tokens)");
  options.add("two_scales", two_scales, "Put coarse codes before the fine ones, as vqvae2 does");
  options.add("logit_laplace", logit_laplace, "The DALL-E paper's reconstruction loss");
  shape.declare(options);
}

void VqganOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  declare_image_size(options, image_size, image_width);
  options.add("num_tokens", quantiser.num_tokens, {2, 1 << 20}, "Size of the codebook");
  options.add("emb_dim", quantiser.emb_dim, {1, 16384}, "Codebook embedding dimension");
  options.add("black_level", black_level, {-10, 0}, "What the network sees for black; white is 1");
  options.add("hidden_dim", shape.hidden_dim, {1, 2048}, "Base channel count");
  options.add("attn_levels", shape.attn_levels, {0, 9}, "The levels that have attention");
  options.add("transparent", transparent, "Learn an alpha channel too");
  declare_flags(options);
}

ImageGeometry VqganOptions::geometry() const {
  constexpr int64_t kMaxLevels = 10;
  const int64_t least_levels = shape.network == NetworkKind::kLight ? 2 : 1;
  const int64_t levels = std::ssize(shape.ch_mult);
  if (levels < least_levels || levels > kMaxLevels) {
    throw InputError("--ch_mult: expected ", least_levels, " to ", kMaxLevels, " levels, got ",
                     levels);
  }
  Grid grid = halved_grid(size(), shape.halvings());
  if (shape.network == NetworkKind::kTaming) {
    require_few_attended_cells(shape, size());
  }
  if (two_scales && !size().is_square()) {
    throw InputError("two scales of tokens need a square --image_size, not ", size().text());
  }
  if (two_scales) {
    grid.height += (halved_grid(image_size, levels).cells() + grid.width - 1) / grid.width;
  }
  return {.image_size = static_cast<int>(image_size),
          .channels = channels(),
          .grid = grid,
          .codebook_size = quantiser.num_tokens,
          .image_width = static_cast<int>(image_width)};
}

Vqgan::Vqgan(const VqganOptions& options) : options_(options) {
  options.geometry();
  encoder_ = register_module("encoder", Network::encoder(options.shape, options.channels()));
  quantiser_ = make_quantiser(options.quantiser, *this);
  const int64_t latent = options.shape.latent_width();
  const int64_t features = quantiser_->feature_width();
  const int64_t codes = quantiser_->code_width();
  to_features_ = register_module("to_features", same_size_conv(latent, features, 1));
  from_codes_ = register_module("from_codes", same_size_conv(codes, latent, 1));
  if (options.two_scales) {
    to_top_ = register_module(
        "to_top", nn::Conv2d(nn::Conv2dOptions(latent, features, 4).stride(2).padding(1)));
    from_top_ = register_module(
        "from_top",
        nn::ConvTranspose2d(nn::ConvTranspose2dOptions(codes, latent, 4).stride(2).padding(1)));
  }
  decoder_ = register_module(
      "decoder",
      Network::decoder(options.shape, (options.logit_laplace ? 2 : 1) * options.channels()));
}

Footprint footprint_of(const VqganOptions& options, const VaeLossOptions& loss) {
  options.geometry();
  const bool is_light = options.shape.network == NetworkKind::kLight;
  const QuantiserType& quantiser = quantiser_type(options.quantiser.kind);
  const auto [features, codes] = quantiser.widths(options.quantiser);
  LayerCounter counter(options.size().mean_side(), options.channels(), loss.recomputes);
  (is_light ? count_light_encoder : count_taming_encoder)(counter, options.shape);
  const int64_t latent = counter.width();
  if (options.two_scales) {
    counter.convolve(features, 4, 0.5).reshape(codes).convolve(latent, 4, 2);
  }
  quantiser.count(counter.convolve(features, 1), options.quantiser, loss);
  counter.convolve(latent, 1).end_stage(false);
  (is_light ? count_light_decoder : count_taming_decoder)(
      counter, options.shape, (options.logit_laplace ? 2 : 1) * options.channels());
  return counter.save(3).total();
}

Tensor Vqgan::code_vectors() const {
  return quantiser_->codes_of(torch::arange(options_.quantiser.num_tokens, last_weight().device()));
}

Tensor Vqgan::signal_of(const Tensor& pixels) const {
  return pixels * (1 - options_.black_level) + options_.black_level;
}

Tensor Vqgan::pixels_of(const Tensor& output) const {
  return options_.logit_laplace ? pixels_of_logits(output.narrow(1, 0, options_.channels()))
                                : (output - options_.black_level) / (1 - options_.black_level);
}

Tensor Vqgan::through_scales(const Tensor& latent, const Quantise& quantise) const {
  const auto through = [&](const auto& in, const auto& out, const Tensor& x) {
    return run_convolution(out, channels_first(quantise(channels_last(run_convolution(in, x)))));
  };
  if (!options_.two_scales) {
    return through(to_features_, from_codes_, latent);
  }
  const Tensor outline = through(to_top_, from_top_, latent);
  return outline + through(to_features_, from_codes_, latent - outline);
}

Tensor Vqgan::encode_grid(const Tensor& pixels) {
  std::vector<Tensor> scales;
  through_scales(encoder_->forward(signal_of(pixels)), [&](const Tensor& features) {
    return quantiser_->codes_of(scales.emplace_back(quantiser_->tokens_of(features)));
  });
  if (options_.two_scales) {
    // The last row of top tokens is filled up with token 0.
    const Grid grid = geometry().grid;
    const Tensor top = scales[0].flatten(1);
    const int64_t room = grid.cells() - grid.width * grid.width;
    scales[0] = torch::constant_pad_nd(top, {0, room - top.size(1)}).unflatten(1, {-1, grid.width});
  }
  return torch::cat(scales, 1);
}

Tensor Vqgan::decode_grid(const Tensor& tokens) {
  const int64_t side = tokens.size(2);
  const auto spread = [&](const auto& layer, const Tensor& scale) {
    return run_convolution(layer, channels_first(quantiser_->codes_of(scale)));
  };
  Tensor latent = spread(from_codes_, options_.two_scales ? tokens.slice(1, -side) : tokens);
  if (options_.two_scales) {
    const Tensor top = tokens.flatten(1).slice(1, 0, side * side / 4);
    latent = spread(from_top_, top.unflatten(1, {side / 2, side / 2})) + latent;
  }
  return pixels_of(decoder_->forward(latent));
}

VaeLoss Vqgan::loss(const Tensor& pixels, const VaeLossOptions& options, double temperature,
                    const NoiseKey& noise) {
  const auto dropout = [&](const char* half) {
    return NetworkDropout{.rate = options.dropout, .noise = noise.fork(half)};
  };
  const Tensor signal = signal_of(pixels);
  std::vector<Quantised> scales;
  const Tensor latent =
      through_scales(encoder_->forward(signal, dropout("encoder"), options.recomputes),
                     [&](const Tensor& features) {
                       const TrainingDraw draw{.options = options,
                                               .temperature = temperature,
                                               .noise = noise.fork("gumbel", std::ssize(scales))};
                       return scales.emplace_back(quantiser_->quantise(features, draw)).codes;
                     });
  const Tensor output =
      decoder_->forward(latent, dropout("decoder"), options.recomputes).to(torch::kFloat);
  const Tensor error = options_.logit_laplace ? logit_laplace_loss(output, pixels)
                                              : options.pixel_error(output, signal);

  const Quantised& fine = scales.back();
  VaeLoss loss{.total = error,
               .reconstruction = error,
               .kl = fine.kl,
               .quantisation = fine.distance,
               .decoded = pixels_of(output),
               .assignments = fine.assignments};
  for (const Quantised& scale : scales) {
    loss.total = scale.loss.defined() ? loss.total + scale.loss : loss.total;
  }
  if (const CodeAssignments& top = scales.front().assignments;
      options_.two_scales && top.tokens.defined()) {
    const auto by_sample = [&](const Tensor& first, const Tensor& second) {
      const std::array<int64_t, 2> samples{pixels.size(0), -1};
      return torch::cat({first.unflatten(0, samples), second.unflatten(0, samples)}, 1)
          .flatten(0, 1);
    };
    loss.assignments = {.features = by_sample(top.features, fine.assignments.features),
                        .tokens = by_sample(top.tokens, fine.assignments.tokens)};
  }
  return loss;
}

}  // namespace dalle
