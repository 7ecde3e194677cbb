#include "models/vae/network.h"

#include "models/vae/layers.h"
#include "ops/recomputation.h"

namespace dalle {

void NetworkShape::declare(OptionSet& options) {
  options.add_choice("network", network,
                     {{"taming", NetworkKind::kTaming}, {"light", NetworkKind::kLight}},
                     "The encoder and decoder");
  options.add("ch_mult", ch_mult, {1, 32},
              "Channel multiplier of each level; the resolution halves between levels");
  options.add("num_res_blocks", num_res_blocks, {0, 16},
              "Residual blocks at each level, or at the light network's last");
  options.add("decoder_res_blocks", decoder_res_blocks, {0, 16},
              "Residual blocks in the light network's decoder (default: --num_res_blocks)");
  options.add("z_channels", z_channels, {1, 16384}, "Output channels of the taming encoder");
}

std::shared_ptr<Network> Network::encoder(const NetworkShape& shape, int64_t channels) {
  return shape.network == NetworkKind::kLight ? light_encoder(shape, channels)
                                              : taming_encoder(shape, channels);
}

std::shared_ptr<Network> Network::decoder(const NetworkShape& shape, int64_t channels) {
  return shape.network == NetworkKind::kLight ? light_decoder(shape, channels)
                                              : taming_decoder(shape, channels);
}

Tensor Network::forward(Tensor x, const NetworkDropout& dropout, bool recomputes) const {
  x = x.contiguous(torch::MemoryFormat::ChannelsLast);
  for (int64_t index = 0; index < std::ssize(steps_); ++index) {
    const NetworkDropout own{.rate = dropout.rate, .noise = dropout.noise.fork("step", index)};
    x = recomputed_if(
        recomputes, [this, index, own](const Tensor& input) { return steps_[index](input, own); },
        x);
  }
  return x;
}

void Network::add_step(const std::function<Tensor(const Tensor&)>& step) {
  add_step([step](const Tensor& x, const NetworkDropout& /*dropout*/) { return step(x); });
}

void Network::add_convolution(const std::string& name, int64_t to) {
  const auto convolution = register_module(name, same_size_conv(set_width(to), to, 3));
  add_step([convolution](const Tensor& x) { return run_convolution(convolution, x); });
  last_weight_ = convolution->weight;
}

}  // namespace dalle
