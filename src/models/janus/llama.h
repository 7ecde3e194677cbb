#pragma once

#include <torch/nn/modules/linear.h>

#include <functional>

#include "models/footprint.h"
#include "models/janus/options.h"

// Janus's language model, under the weight names that it has in transformers.
namespace dalle {

// How a run through the layers multiplies and attends: as in training, or against a KV cache.
struct LlamaPass {
  std::function<Tensor(const torch::nn::Linear& layer, const Tensor& x)> project;
  // qkv [batch, positions, 3, heads, head_dim] -> [batch, positions, heads, head_dim]
  std::function<Tensor(int layer, const Tensor& qkv)> attend;
  bool recomputes = false;
};

class Llama final : public torch::nn::Module {
 public:
  explicit Llama(const JanusOptions& options);

  // In fp32, as the stream is.
  Tensor embed(const Tensor& ids) const {
    return torch::embedding(embedding_, ids).to(torch::kFloat);
  }
  // Every block, and the final norm. `x` is [batch, count, dim], and `positions` [count].
  Tensor forward(Tensor x, const Tensor& positions, const LlamaPass& pass) const;

  std::vector<torch::nn::Linear> projections() const;
  // Their weights, by layer.
  std::vector<std::vector<Tensor>> matrices() const;
  torch::Device device() const { return norm_.device(); }
  Footprint footprint(int64_t positions, bool recomputes) const;

 private:
  struct Block {
    Tensor attention_norm;
    std::array<torch::nn::Linear, 4> attention;  // query, key, value, output
    Tensor feed_forward_norm;
    std::array<torch::nn::Linear, 3> feed_forward;  // gate, up, down
  };
  // Rotary positions, which pair each channel with the one half a head away.
  struct Turns {
    Tensor cosines;  // [count, 1, 1, head_dim]
    Tensor signed_sines;
  };

  Block add_block(Module& layer) const;
  Turns turns_at(const Tensor& positions) const;
  Tensor rms_norm(const Tensor& x, const Tensor& weight) const;
  Tensor attention(const Tensor& x, int layer, const Turns& turns, const LlamaPass& pass) const;
  Tensor feed_forward(const Tensor& x, int layer, const LlamaPass& pass) const;

  JanusOptions options_;
  Tensor embedding_;
  std::vector<Block> blocks_;
  Tensor norm_;
};

}  // namespace dalle
