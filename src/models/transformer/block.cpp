#include "models/transformer/block.h"

#include "models/transformer/attention.h"
#include "models/transformer/feed_forward.h"

namespace dalle {
namespace {

using Blocks = std::vector<std::shared_ptr<Block>>;

// --shared_attn_ids and --shared_ff_ids may make it an earlier block's sub-layer.
template <class Kind>
std::shared_ptr<Residual> make_half(const TransformerOptions& options, const Blocks& earlier,
                                    int half) {
  const int index = 2 * static_cast<int>(earlier.size()) + half;
  const int64_t owner = options.projection_owner(index);
  return std::make_shared<Residual>(options, index,
                                    owner == index ? std::make_shared<Kind>(options)
                                                   : earlier[owner / 2]->halves()[half]->sublayer(),
                                    owner == index);
}

}  // namespace

Block::Block(const TransformerOptions& options, const Blocks& earlier)
    : attention_(register_module("attention", make_half<Attention>(options, earlier, 0))),
      feed_forward_(register_module("feed_forward", make_half<FeedForward>(options, earlier, 1))) {}

std::vector<Tensor> Block::matrices() const {
  std::vector<Tensor> weights;
  for (const auto& half : halves()) {
    for (const torch::nn::Linear& layer : half->sublayer()->projections()) {
      weights.push_back(layer->weight);
    }
  }
  return weights;
}

std::array<Footprint::Stage, 2> Block::count(const TransformerOptions& options, int64_t layer) {
  const auto owns = [&](int64_t index) { return options.projection_owner(index) == index; };
  return {Residual::count(options, Attention::count(options), owns(2 * layer)),
          Residual::count(options, FeedForward::count(options), owns(2 * layer + 1))};
}

}  // namespace dalle
