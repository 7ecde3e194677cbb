#include "models/janus/llama.h"

#include "models/unloaded_weights.h"
#include "ops/recomputation.h"

namespace dalle {

namespace nn = torch::nn;

Llama::Llama(const JanusOptions& options)
    : options_(options),
      embedding_(add_unloaded_weight(*this, "embed_tokens", {options.vocab_size, options.dim})) {
  if (options.dim_head % 2 != 0) {
    throw InputError("rotary positions need heads of an even width, not ", options.dim_head);
  }
  const auto layers = add_group(*this, "layers");
  for (int64_t layer = 0; layer < options.depth; ++layer) {
    blocks_.push_back(add_block(*add_group(*layers, std::to_string(layer))));
  }
  norm_ = add_unloaded_weight(*this, "norm", {options.dim});
}

Llama::Block Llama::add_block(Module& layer) const {
  const int64_t dim = options_.dim;
  const int64_t width = options_.heads * options_.dim_head;
  const auto attention = add_group(layer, "self_attn");
  const auto mlp = add_group(layer, "mlp");
  const auto linear = [](const auto& parent, const char* name, int64_t from, int64_t to) {
    return add_unloaded_linear(*parent, name, {from, to}, /*has_bias=*/false);
  };
  return {.attention_norm = add_unloaded_weight(layer, "input_layernorm", {dim}),
          .attention = {linear(attention, "q_proj", dim, width),
                        linear(attention, "k_proj", dim, width),
                        linear(attention, "v_proj", dim, width),
                        linear(attention, "o_proj", width, dim)},
          .feed_forward_norm = add_unloaded_weight(layer, "post_attention_layernorm", {dim}),
          .feed_forward = {linear(mlp, "gate_proj", dim, options_.ff_dim),
                           linear(mlp, "up_proj", dim, options_.ff_dim),
                           linear(mlp, "down_proj", options_.ff_dim, dim)}};
}

Tensor Llama::forward(Tensor x, const Tensor& positions, const LlamaPass& pass) const {
  const Turns turns = turns_at(positions);
  for (int layer = 0; layer < options_.depth; ++layer) {
    const auto block = [this, layer, turns, pass](const Tensor& input) {
      const Tensor mixed = input + attention(input, layer, turns, pass);
      return mixed + feed_forward(mixed, layer, pass);
    };
    x = recomputed_if(pass.recomputes, block, x);
  }
  return rms_norm(x, norm_);
}

Tensor Llama::attention(const Tensor& x, int layer, const Turns& turns,
                        const LlamaPass& pass) const {
  const auto& [query, key, value, output] = blocks_[layer].attention;
  const Tensor normed = rms_norm(x, blocks_[layer].attention_norm);
  const auto heads_of = [&](const nn::Linear& projection) {
    return pass.project(projection, normed).unflatten(2, {1, options_.heads, options_.dim_head});
  };
  const Tensor pair = torch::cat({heads_of(query), heads_of(key)}, 2);
  const Tensor turned =
      (pair * turns.cosines).addcmul(pair.roll(options_.dim_head / 2, -1), turns.signed_sines);
  const Tensor qkv = torch::cat({turned.to(pair.scalar_type()), heads_of(value)}, 2);
  return pass.project(output, pass.attend(layer, qkv).flatten(2));
}

// SwiGLU.
Tensor Llama::feed_forward(const Tensor& x, int layer, const LlamaPass& pass) const {
  const auto& [gate, up, down] = blocks_[layer].feed_forward;
  const Tensor normed = rms_norm(x, blocks_[layer].feed_forward_norm);
  return pass.project(down, torch::silu(pass.project(gate, normed)) * pass.project(up, normed));
}

Tensor Llama::rms_norm(const Tensor& x, const Tensor& weight) const {
  return torch::rms_norm(x, {options_.dim}, weight, options_.rms_norm_eps);
}

Llama::Turns Llama::turns_at(const Tensor& positions) const {
  const Tensor channels =
      torch::arange(0, options_.dim_head, 2, positions.options().dtype(torch::kFloat));
  const Tensor angles =
      positions.to(torch::kFloat)
          .outer((channels * (-std::log(options_.rope_theta) / options_.dim_head)).exp());
  const Tensor signed_angles = torch::cat({-angles, angles}, 1).unsqueeze(1).unsqueeze(1);
  return {.cosines = signed_angles.cos(), .signed_sines = signed_angles.sin()};
}

std::vector<nn::Linear> Llama::projections() const {
  std::vector<nn::Linear> layers;
  for (const Block& block : blocks_) {
    std::ranges::copy(block.attention, std::back_inserter(layers));
    std::ranges::copy(block.feed_forward, std::back_inserter(layers));
  }
  return layers;
}

std::vector<std::vector<Tensor>> Llama::matrices() const {
  const std::vector<nn::Linear> all = projections();
  std::vector<std::vector<Tensor>> layers(blocks_.size());
  for (size_t index = 0; index < all.size(); ++index) {
    layers[index * layers.size() / all.size()].push_back(all[index]->weight);
  }
  return layers;
}

Footprint Llama::footprint(int64_t positions, bool recomputes) const {
  const auto length = static_cast<double>(positions);
  const auto dim = static_cast<double>(options_.dim);
  const auto width = static_cast<double>(options_.heads * options_.dim_head);
  const auto hidden = static_cast<double>(options_.ff_dim);
  const double matrices = (4 * width + 3 * hidden) * dim;
  const auto depth = static_cast<double>(options_.depth);
  Footprint total{.parameters = static_cast<double>(embedding_.numel()) + dim,
                  .matrices = {.all = depth * matrices,
                               .layers = depth,
                               .of_a_layer = matrices,
                               .largest = std::max(width, hidden) * dim}};
  for (int64_t layer = 0; layer < options_.depth; ++layer) {
    total.add({.parameters = matrices + 2 * dim,
               .multiply_adds = length * (matrices + length * width),
               .input = length * dim,
               .saved = length * (6 * dim + 4 * width + 4 * hidden),
               .gradients = length * (2 * dim + 3 * hidden)},
              recomputes);
  }
  return total;
}

}  // namespace dalle
