#pragma once

#include <torch/nn/module.h>

#include <functional>

#include "core/options.h"
#include "models/vae/layer_counter.h"
#include "runtime/noise.h"

// The encoders and decoders around a Vqgan's quantiser.
namespace dalle {

enum class NetworkKind : uint8_t {
  kTaming,  // taming-transformers' (Esser et al. 2021), under its parameter names
  kLight,   // one convolution a level, and residual blocks only at the last
};

struct NetworkShape {
  NetworkKind network = NetworkKind::kTaming;
  int64_t hidden_dim = 128;
  std::vector<int64_t> ch_mult{1, 1, 2, 2, 4};  // one for each level; level 0 is the largest
  int64_t num_res_blocks = 2;
  std::vector<int64_t> attn_levels;
  int64_t z_channels = 256;
  std::optional<int64_t> decoder_res_blocks;

  // All but hidden_dim and attn_levels, which train_vae's flags give in other ways.
  void declare(OptionSet& options);

  int64_t width_at(int64_t level) const { return hidden_dim * ch_mult[level]; }
  int64_t halvings() const { return std::ssize(ch_mult) - 1; }
  // Of the light network.
  int64_t decoder_blocks() const { return decoder_res_blocks.value_or(num_res_blocks); }
  // Of the encoder's result.
  int64_t latent_width() const {
    return network == NetworkKind::kLight ? width_at(halvings()) : z_channels;
  }
};

struct NetworkDropout {
  double rate = 0;
  NoiseKey noise;
};

// A chain of steps on [batch, channels, height, width].
class Network : public torch::nn::Module {
 public:
  // [batch, channels, size, size] -> [batch, latent width, side, side], halving between levels
  static std::shared_ptr<Network> encoder(const NetworkShape& shape, int64_t channels);
  static std::shared_ptr<Network> encoder(const NetworkShape& shape) { return encoder(shape, 3); }
  // The other way, to so many channels.
  static std::shared_ptr<Network> decoder(const NetworkShape& shape, int64_t channels);

  // If it `recomputes`, only each step's input is kept for the backward pass.
  Tensor forward(Tensor x, const NetworkDropout& dropout = {}, bool recomputes = false) const;
  const Tensor& last_weight() const { return last_weight_; }

 protected:
  using Step = std::function<Tensor(const Tensor&, const NetworkDropout&)>;

  void add_step(Step step) { steps_.push_back(std::move(step)); }
  void add_step(const std::function<Tensor(const Tensor&)>& step);
  // Of 3 x 3, to this width.
  void add_convolution(const std::string& name, int64_t to);

  // After the last step.
  int64_t width() const { return width_; }
  // Returns the width before.
  int64_t set_width(int64_t to) { return std::exchange(width_, to); }

 private:
  std::vector<Step> steps_;
  Tensor last_weight_;
  int64_t width_ = 0;
};

// The encoder and the decoder of each NetworkKind, and their counts.
std::shared_ptr<Network> taming_encoder(const NetworkShape& shape, int64_t channels);
std::shared_ptr<Network> taming_decoder(const NetworkShape& shape, int64_t channels);
void count_taming_encoder(LayerCounter& counter, const NetworkShape& shape);
void count_taming_decoder(LayerCounter& counter, const NetworkShape& shape, int64_t channels);

std::shared_ptr<Network> light_encoder(const NetworkShape& shape, int64_t channels);
std::shared_ptr<Network> light_decoder(const NetworkShape& shape, int64_t channels);
void count_light_encoder(LayerCounter& counter, const NetworkShape& shape);
void count_light_decoder(LayerCounter& counter, const NetworkShape& shape, int64_t channels);

}  // namespace dalle
