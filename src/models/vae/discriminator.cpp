#include "models/vae/discriminator.h"

#include <torch/utils.h>

#include "models/vae/layer_counter.h"
#include "models/vae/layers.h"
#include "runtime/autocast.h"

namespace dalle {
namespace {

Tensor unit(const Tensor& vector) {
  return vector / vector.norm().clamp_min(1e-12);
}

int shorter_side(const ImageGeometry& pictures) {
  return std::min(pictures.size().width, pictures.size().height);
}

}  // namespace

void DiscriminatorShape::declare(OptionSet& options) {
  options.begin_group("Adversarial and perceptual losses", Lifetime::kFixed);
  options.add("disc_dim", disc_dim, {1, 1024}, "Base channels of the discriminator");
  options.add("disc_layers", disc_layers, {1, 8},
              "Its 2x downsampling layers, down to one patch at least");
}

std::vector<int64_t> DiscriminatorShape::widths(int image_size) const {
  constexpr int64_t kMaxDoublings = 3;
  std::vector<int64_t> widths;
  for (int64_t layer = 0; layer < disc_layers && (image_size >> layer) > 1; ++layer) {
    widths.push_back(disc_dim << std::min(layer, kMaxDoublings));
  }
  return widths;
}

Discriminator::Discriminator(const DiscriminatorShape& shape, const ImageGeometry& pictures) {
  int64_t width = pictures.channels;
  for (const int64_t to : shape.widths(shorter_side(pictures))) {
    add_layer(std::exchange(width, to), to, 4);
  }
  add_layer(width, width, 3);
  add_layer(width, 1, 3);
  constexpr int kFirstIterations = 10;
  for (int iteration = 0; iteration < kFirstIterations; ++iteration) {
    follow_weights();
  }
}

void Discriminator::add_layer(int64_t from, int64_t to, int64_t size) {
  const auto layer =
      register_module(std::to_string(layers_.size()), same_size_conv(from, to, size));
  layers_.push_back(
      {.weight = layer->weight,
       .bias = layer->bias,
       .singular_vector = layer->register_buffer("singular_vector", unit(torch::randn({to})))});
}

void Discriminator::follow_weights() const {
  const torch::NoGradGuard no_grad;
  for (const Layer& layer : layers_) {
    const Tensor matrix = layer.weight.flatten(1);
    layer.singular_vector.copy_(unit(matrix.mv(unit(matrix.t().mv(layer.singular_vector)))));
  }
}

std::vector<Tensor> Discriminator::normalised_weights() const {
  const AutocastScope fp32(layers_[0].weight.device(), torch::kFloat);
  std::vector<Tensor> weights;
  weights.reserve(layers_.size());
  for (const Layer& layer : layers_) {
    weights.push_back(layer.weight / layer.weight.flatten(1).t().mv(layer.singular_vector).norm());
  }
  return weights;
}

Tensor Discriminator::scores(const Tensor& pixels, bool learns) const {
  constexpr double kSlope = 0.2;
  const std::vector<Tensor> weights = normalised_weights();
  Tensor x = (2 * pixels - 1).contiguous(torch::MemoryFormat::ChannelsLast);
  for (size_t index = 0; index < layers_.size(); ++index) {
    x = convolve(index == 0 ? x : torch::leaky_relu(x, kSlope),
                 {.weight = learns ? weights[index] : weights[index].detach(),
                  .bias = learns ? layers_[index].bias : layers_[index].bias.detach(),
                  .stride = weights[index].size(2) - 2,
                  .padding = 1});
  }
  return x.to(torch::kFloat);
}

Footprint footprint_of(const DiscriminatorShape& shape, const ImageGeometry& pictures) {
  LayerCounter counter(pictures.size().mean_side(), pictures.channels);
  for (const int64_t width : shape.widths(shorter_side(pictures))) {
    counter.convolve(width, 4, 0.5).save();
  }
  Footprint footprint = counter.convolve(counter.width(), 3).save().convolve(1, 3).total();
  // It sees each picture once, and its reconstruction twice.
  footprint.flops *= 3;
  footprint.kept *= 3;
  return footprint;
}

}  // namespace dalle
