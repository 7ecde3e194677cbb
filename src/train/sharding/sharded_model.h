#pragma once

#include "runtime/runtime.h"
#include "train/sharding/layer_gatherer.h"
#include "train/sharding/sharded_state.h"

namespace dalle {

// --shard_weights: fully sharded data parallelism (ZeRO stage 3, Rajbhandari et al. 2020).
//
// In training, all ranks run the same layers. Rank 0 evaluates and saves alone, as it does without
// sharding, and asks the others for each layer or tensor that it needs.
class ShardedModel final : public ShardedMatrices {
 public:
  // `ranks` must outlive it.
  ShardedModel(const Ranks& ranks, int degree, const Runtime& runtime);

  // As those of WeightShards. The first two run no collective.
  void take(const Tensor& matrix) { shards_.take(matrix); }
  void adopt(const ImageTokenModel& model);
  void connect() { shards_.connect(); }

  const WeightShards& shards() const { return shards_; }
  ShardedState& state() { return state_; }

  bool contains(const Tensor& weight) const override { return shards_.is_matrix(weight); }
  Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias) override {
    return layers_.value().project(x, weight, bias);
  }

  // Every rank calls these around each forward and backward pass.
  void begin_pass();
  void end_pass(bool ends_step);

  // Every rank calls it, and rank 0 runs `work`, which may run the model and write a checkpoint.
  void on_rank_zero(const std::function<void()>& work);
  // Within that, before it runs the model.
  void gather_resident();
  // Puts whole tensors in the place of the checkpoint's shards, to be fetched within such work.
  void defer_tensors(Checkpoint& checkpoint, bool are_finite);

 private:
  enum Wanted : uint8_t { kResident, kLayer, kTensor };

  void answer(const Ranks::Request& request);

  const Ranks& ranks_;
  int degree_;
  torch::ScalarType compute_type_;
  WeightShards shards_;
  ShardedState state_;
  std::optional<LayerGatherer> layers_;
  bool is_within_step_ = false;
  Ranks::Ask ask_;  // while rank 0 works alone
};

}  // namespace dalle
