#pragma once

#include <torch/nn/module.h>

#include <functional>

#include "dalle/core/options.h"

// The encoder and decoder of taming-transformers (Esser et al. 2021), under its parameter names.
namespace dalle {

struct TamingShape {
  int64_t hidden_dim = 128;
  std::vector<int64_t> ch_mult{1, 1, 2, 2, 4};  // one for each level; level 0 is the largest
  int64_t num_res_blocks = 2;
  std::vector<int64_t> attn_levels;
  int64_t z_channels = 256;

  void declare(OptionSet& options);
};

class TamingNetwork : public torch::nn::Module {
 public:
  // [batch, 3, size, size] -> [batch, z_channels, side, side], halving between levels
  static std::shared_ptr<TamingNetwork> encoder(const TamingShape& shape);
  // The other way.
  static std::shared_ptr<TamingNetwork> decoder(const TamingShape& shape);

  torch::Tensor forward(torch::Tensor x) const;

 private:
  // Each appends a step, whose weights go under `parent` with this name.
  void add_convolution(const std::string& name, int64_t width);
  void add_residual_block(Module& parent, const std::string& name, int64_t width);
  void add_attention(Module& parent, const std::string& name);
  void add_blocks(Module& parent, const TamingShape& shape, int64_t level, int64_t count);
  void add_middle();
  void add_ending(int64_t width);

  std::vector<std::function<torch::Tensor(const torch::Tensor&)>> steps_;
  int64_t width_ = 0;  // after the last step
};

}  // namespace dalle
