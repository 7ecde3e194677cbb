#include "models/vae/layers.h"
#include "models/vae/network.h"
#include "ops/dropout.h"

namespace dalle {
namespace {

namespace nn = torch::nn;

// Nothing runs at the pictures' own size. The encoder halves by moving squares of pixels into
// channels, so until its residual blocks a cell sees only its own pixels, wherever it is.
class LightNetwork final : public Network {
 public:
  void build_encoder(const NetworkShape& shape, int64_t channels) {
    set_width(channels);
    for (int64_t level = 1; level <= shape.halvings(); ++level) {
      const int64_t to = shape.width_at(level);
      const auto layer =
          register_module(concat("down_", level), same_size_conv(kSquare * set_width(to), to, 1));
      add_step([layer, level](const Tensor& x) {
        return run_convolution(layer, torch::pixel_unshuffle(level == 1 ? x : activate(x), 2));
      });
    }
    add_blocks(shape.num_res_blocks);
    add_step(activate);
  }

  void build_decoder(const NetworkShape& shape, int64_t channels) {
    set_width(shape.latent_width());
    add_blocks(shape.decoder_blocks());
    for (int64_t level = shape.halvings() - 1; level >= 1; --level) {
      const int64_t to = shape.width_at(level);
      const auto layer = register_module(
          concat("up_", level),
          nn::ConvTranspose2d(
              nn::ConvTranspose2dOptions(set_width(to), to, 4).stride(2).padding(1)));
      add_step([layer](const Tensor& x) { return run_convolution(layer, activate(x)); });
    }
    add_step(activate);
    add_convolution("conv_out", kSquare * channels);
    add_step([](const Tensor& x) { return torch::pixel_shuffle(x, 2); });
  }

 private:
  static constexpr int64_t kSquare = 4;  // pixels

  static Tensor activate(const Tensor& x) { return torch::silu(x); }

  // Each starts as the identity, so that depth needs no norms.
  void add_blocks(int64_t count) {
    for (int64_t index = 0; index < count; ++index) {
      const auto block = add_group(*this, concat("block_", index));
      const auto first = block->register_module("conv1", same_size_conv(width(), width(), 3));
      const auto second = block->register_module("conv2", same_size_conv(width(), width(), 1));
      second->weight.detach().zero_();
      add_step([=](const Tensor& x, const NetworkDropout& dropout) {
        const Tensor hidden = activate(run_convolution(first, activate(x)));
        return x + run_convolution(second, seeded_dropout(hidden, dropout.rate, dropout.noise));
      });
    }
  }
};

void count_blocks(LayerCounter& counter, int64_t count) {
  for (int64_t index = 0; index < count; ++index) {
    counter.save().convolve(counter.width(), 3).save().convolve(counter.width(), 1).end_step();
  }
}

}  // namespace

std::shared_ptr<Network> light_encoder(const NetworkShape& shape, int64_t channels) {
  const auto network = std::make_shared<LightNetwork>();
  network->build_encoder(shape, channels);
  return network;
}

std::shared_ptr<Network> light_decoder(const NetworkShape& shape, int64_t channels) {
  const auto network = std::make_shared<LightNetwork>();
  network->build_decoder(shape, channels);
  return network;
}

void count_light_encoder(LayerCounter& counter, const NetworkShape& shape) {
  for (int64_t level = 1; level <= shape.halvings(); ++level) {
    counter.save().reshape(4 * counter.width(), 0.5).convolve(shape.width_at(level), 1).end_step();
  }
  count_blocks(counter, shape.num_res_blocks);
}

void count_light_decoder(LayerCounter& counter, const NetworkShape& shape, int64_t channels) {
  count_blocks(counter, shape.decoder_blocks());
  for (int64_t level = shape.halvings() - 1; level >= 1; --level) {
    counter.save().convolve(shape.width_at(level), 4, 2).end_step();
  }
  counter.save().convolve(4 * channels, 3).end_stage(false);
}

}  // namespace dalle
