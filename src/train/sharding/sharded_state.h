#pragma once

#include "checkpoint/checkpoint.h"
#include "train/sharding/weight_shards.h"

namespace dalle {

// Translates between a checkpoint, whose tensors are whole, and this rank's shards of them: the
// weights, their average, and the optimizer's moments.
class ShardedState {
 public:
  struct Entry {
    std::string name;  // in a checkpoint
    std::vector<int64_t> whole_shape;
    std::vector<int64_t> own_shape;
    Tensor own;
    const WeightShards::Shard* shard = nullptr;  // if it is in fp32, and has that one's shape
  };

  // The shards must outlive it.
  explicit ShardedState(WeightShards& shards) : shards_(shards) {}

  // The checkpoint, with this rank's shards in the place of the training state's tensors.
  Checkpoint own_part(Checkpoint checkpoint) const;
  // Puts the shards in the place of the model's weights.
  void put_weights(Checkpoint& checkpoint) const;
  // Remembers the shards that `own` has, which must stay where they are for the rest of the run.
  void hold(const Checkpoint& own);
  // They are in one order on all ranks.
  const std::vector<Entry>& held() const { return held_; }

  // All ranks of the group must call these two.
  bool is_finite() const;
  // The whole tensor on the group's first rank, on the CPU. The others get nothing.
  Tensor gather(const Entry& entry) const;

 private:
  // Every form in which a checkpoint may have something of a weight.
  std::vector<Entry> possible_entries() const;

  WeightShards& shards_;
  std::vector<Entry> held_;
};

}  // namespace dalle
