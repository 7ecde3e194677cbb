#pragma once

#include "models/transformer/residual.h"

namespace dalle {

// One layer of the transformer.
class Block final : public torch::nn::Module {
 public:
  // The layer after `earlier`, with which it may share its sub-layers.
  Block(const TransformerOptions& options, const std::vector<std::shared_ptr<Block>>& earlier);
  // For one position. Activation checkpointing treats each half by itself.
  static std::array<Footprint::Stage, 2> count(const TransformerOptions& options, int64_t layer);

  void forward(ResidualStream& x, const Pass& pass) const {
    attention_->forward(x, pass);
    feed_forward_->forward(x, pass);
  }
  std::array<std::shared_ptr<Residual>, 2> halves() const { return {attention_, feed_forward_}; }
  // Those of shared sub-layers too.
  std::vector<Tensor> matrices() const;

 private:
  std::shared_ptr<Residual> attention_;
  std::shared_ptr<Residual> feed_forward_;
};

}  // namespace dalle
