#include "dalle/models/vae/taming_network.h"

#include <torch/nn/modules/normalization.h>

#include "layers.h"

namespace dalle {
namespace {

using torch::Tensor;
namespace nn = torch::nn;

constexpr int64_t kNormGroups = 32;

auto add_norm(nn::Module& parent, const std::string& name, int64_t width) {
  if (width % kNormGroups != 0) {
    throw InputError("--hidden_dim: expected a multiple of ", kNormGroups, ", got ", width);
  }
  return parent.register_module(name,
                                nn::GroupNorm(nn::GroupNormOptions(kNormGroups, width).eps(1e-6)));
}

}  // namespace

void TamingShape::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  options.add("hidden_dim", hidden_dim, {kNormGroups, 2048}, "The base width");
  options.add("ch_mult", ch_mult, {1, 32}, "Each level's width, in base widths");
  options.add("num_res_blocks", num_res_blocks, {1, 16}, "Residual blocks at each level");
  options.add("attn_levels", attn_levels, {0, 9}, "The levels that have attention");
  options.add("z_channels", z_channels, {1, 16384}, "Width of the encoder's result");
}

std::shared_ptr<TamingNetwork> TamingNetwork::encoder(const TamingShape& shape) {
  auto network = std::make_shared<TamingNetwork>();
  network->width_ = 3;
  network->add_convolution("conv_in", shape.hidden_dim);
  const auto levels = add_group(*network, "down");
  for (int64_t level = 0; level < std::ssize(shape.ch_mult); ++level) {
    const auto group = add_group(*levels, std::to_string(level));
    network->add_blocks(*group, shape, level, shape.num_res_blocks);
    if (level + 1 < std::ssize(shape.ch_mult)) {
      const auto halve =
          add_group(*group, "downsample")
              ->register_module(
                  "conv",
                  nn::Conv2d(nn::Conv2dOptions(network->width_, network->width_, 3).stride(2)));
      network->steps_.emplace_back([halve](const Tensor& x) {
        return run_convolution(halve, torch::constant_pad_nd(x, {0, 1, 0, 1}));
      });
    }
  }
  network->add_middle();
  network->add_ending(shape.z_channels);
  return network;
}

std::shared_ptr<TamingNetwork> TamingNetwork::decoder(const TamingShape& shape) {
  auto network = std::make_shared<TamingNetwork>();
  network->width_ = shape.z_channels;
  network->add_convolution("conv_in", shape.hidden_dim * shape.ch_mult.back());
  network->add_middle();
  const auto levels = add_group(*network, "up");
  for (int64_t level = std::ssize(shape.ch_mult) - 1; level >= 0; --level) {
    const auto group = add_group(*levels, std::to_string(level));
    network->add_blocks(*group, shape, level, shape.num_res_blocks + 1);
    if (level > 0) {
      const auto smooth =
          add_group(*group, "upsample")
              ->register_module("conv", same_size_conv(network->width_, network->width_, 3));
      network->steps_.emplace_back([smooth](const Tensor& x) {
        return run_convolution(smooth,
                               torch::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)}));
      });
    }
  }
  network->add_ending(3);
  return network;
}

Tensor TamingNetwork::forward(Tensor x) const {
  x = x.contiguous(torch::MemoryFormat::ChannelsLast);
  for (const auto& step : steps_) {
    x = step(x);
  }
  return x;
}

void TamingNetwork::add_convolution(const std::string& name, int64_t width) {
  const auto convolution =
      register_module(name, same_size_conv(std::exchange(width_, width), width, 3));
  steps_.emplace_back([convolution](const Tensor& x) { return run_convolution(convolution, x); });
}

void TamingNetwork::add_residual_block(Module& parent, const std::string& name, int64_t width) {
  const int64_t from = std::exchange(width_, width);
  const auto block = add_group(parent, name);
  const auto first_norm = add_norm(*block, "norm1", from);
  const auto first = block->register_module("conv1", same_size_conv(from, width, 3));
  const auto second_norm = add_norm(*block, "norm2", width);
  const auto second = block->register_module("conv2", same_size_conv(width, width, 3));
  const auto shortcut =
      from == width ? nullptr
                    : block->register_module("nin_shortcut", same_size_conv(from, width, 1));
  steps_.emplace_back([=](const Tensor& x) {
    const Tensor hidden = run_convolution(first, torch::silu(first_norm->forward(x)));
    return (shortcut ? run_convolution(shortcut, x) : x) +
           run_convolution(second, torch::silu(second_norm->forward(hidden)));
  });
}

// One head over all cells.
void TamingNetwork::add_attention(Module& parent, const std::string& name) {
  const auto block = add_group(parent, name);
  const auto norm = add_norm(*block, "norm", width_);
  const auto add_projection = [&](const char* projection) {
    return block->register_module(projection, same_size_conv(width_, width_, 1));
  };
  const auto query = add_projection("q");
  const auto key = add_projection("k");
  const auto value = add_projection("v");
  const auto output = add_projection("proj_out");
  steps_.emplace_back([=](const Tensor& x) {
    const Tensor normed = norm->forward(x);
    const auto by_cell = [&](const auto& projection) {
      return run_convolution(projection, normed).flatten(2).mT().unsqueeze(1).contiguous();
    };
    const Tensor mixed =
        torch::scaled_dot_product_attention(by_cell(query), by_cell(key), by_cell(value));
    return x + run_convolution(output, mixed.squeeze(1).mT().reshape(x.sizes()));
  });
}

void TamingNetwork::add_blocks(Module& parent, const TamingShape& shape, int64_t level,
                               int64_t count) {
  const auto blocks = add_group(parent, "block");
  const auto attentions = add_group(parent, "attn");
  for (int64_t index = 0; index < count; ++index) {
    add_residual_block(*blocks, std::to_string(index), shape.hidden_dim * shape.ch_mult[level]);
    if (std::ranges::count(shape.attn_levels, level) > 0) {
      add_attention(*attentions, std::to_string(index));
    }
  }
}

void TamingNetwork::add_middle() {
  const auto middle = add_group(*this, "mid");
  add_residual_block(*middle, "block_1", width_);
  add_attention(*middle, "attn_1");
  add_residual_block(*middle, "block_2", width_);
}

void TamingNetwork::add_ending(int64_t width) {
  const auto norm = add_norm(*this, "norm_out", width_);
  steps_.emplace_back([norm](const Tensor& x) { return torch::silu(norm->forward(x)); });
  add_convolution("conv_out", width);
}

}  // namespace dalle
