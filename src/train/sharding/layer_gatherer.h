#pragma once

#include <map>

#include "train/sharding/weight_shards.h"

namespace dalle {

// Has the matrices of two layers whole: the one in use, and the one after it, which is on its way.
// What it gathers depends only on the layers that it enters, so ranks that run the same layers in
// the same order run the same collectives.
class LayerGatherer {
 public:
  // Matrices are gathered in `type`. The shards must outlive it.
  LayerGatherer(WeightShards& shards, const std::vector<std::vector<Tensor>>& layers,
                torch::ScalarType type);

  // In a pass without gradients, the first layer follows the last. `on_enter` hears of each layer
  // before its collectives. Null for training.
  void set_inference(std::function<void(int layer)> on_enter) { on_enter_ = std::move(on_enter); }
  void enter(int layer);
  // Before the shards change.
  void release();

  // A linear layer that keeps no weight for its backward pass, but gathers it again. That pass
  // sends the weight's gradient to the shards.
  Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias);
  // Enters a layer that has it, if need be.
  Tensor whole(const WeightShards::Shard& shard);
  WeightShards& shards() const { return shards_; }

 private:
  using Shard = WeightShards::Shard;
  static constexpr int kNone = -1;

  struct Gathered {
    Tensor values;
    Ranks::Wait arrival;  // null once it has arrived
  };

  bool has(int layer, const Shard& shard) const;
  int layer_after(int layer) const;
  static void wait_for(Gathered& matrix);

  WeightShards& shards_;
  torch::ScalarType type_;
  std::vector<std::vector<const Shard*>> layers_;
  std::function<void(int)> on_enter_;
  std::map<const Shard*, Gathered> gathered_;
  int current_ = kNone;
  int next_ = kNone;
};

}  // namespace dalle
