#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "models/image_token_model.h"
#include "runtime/buffer_pool.h"
#include "runtime/ranks.h"

namespace dalle {

// This rank's shards of a model's weights and gradients. Each weight is flattened, padded with
// zeros, and cut into equal shards, one for each rank of a group. Any other groups are replicas.
//
// The layers' matrices are whole only while a LayerGatherer has them. The other weights are
// resident, as in FSDP's root module: the model has a copy of them, and sums their gradients over a
// step's passes. Every rank must make each call that communicates.
class WeightShards {
 public:
  // So many matrices' gradients may be on their way at a time.
  static constexpr size_t kGradientsInFlight = 2;

  struct Shard {
    std::string name;
    Tensor weight;    // the model's
    Tensor values;    // fp32, on the device
    Tensor gradient;  // the sum so far
    bool is_resident = true;
  };

  // Groups are `degree` ranks in a row. `ranks` must outlive it.
  WeightShards(const Ranks& ranks, int degree, torch::Device device);

  // A whole number of Moment's blocks, so that 8-bit state is the same however it is cut.
  int64_t length_for(int64_t values) const;
  // This rank's `length` values of a tensor. It may be a view.
  Tensor own_part(const Tensor& whole, int64_t length) const;

  // Keeps this rank's shard of a matrix, and leaves it a shape without values.
  void take(const Tensor& matrix);
  // The same for any of the model's matrices that have values, and makes the rest resident.
  void adopt(const ImageTokenModel& model);

  const std::vector<Shard>& all() const { return shards_; }
  const Shard& of(const Tensor& weight) const { return shards_[place_of(weight)]; }
  bool is_matrix(const Tensor& weight) const;
  std::vector<std::pair<std::string, Tensor>> named_values() const;

  // From here on, they communicate.
  void connect();
  const Ranks& group() const { return *group_; }
  // Gives the model's resident weights the shards' values.
  void gather_resident() const;

  // Room for all ranks' shards of a matrix: [ranks, a shard's length].
  Tensor rows_for(const Shard& shard, torch::ScalarType type) {
    return pool_.empty({degree_, shard.values.numel()}, torch::dtype(type).device(device_));
  }

  void zero_gradients() const { gradients_.zero_(); }
  // Starts to reduce-scatter a matrix's gradient, which is in such rows.
  void add_gradient(const Shard& shard, const Tensor& gradient);
  void wait_for_gradients(size_t most_left = 0);
  // After a step's last pass. Then each shard's values have their gradient, summed over all ranks.
  void finish_gradients();
  // Of all ranks' shards of something, from that of this rank's.
  Tensor total_norm(const Tensor& own_norm) const;

 private:
  size_t place_of(const Tensor& weight) const { return places_.at(weight.unsafeGetTensorImpl()); }
  Tensor cut(const Tensor& weight) const;
  void lay_out_gradients();

  const Ranks& ranks_;
  int degree_;
  torch::Device device_;
  std::unique_ptr<Ranks> group_;
  std::unique_ptr<Ranks> replicas_;  // the ranks that hold the same shards

  std::unordered_map<const c10::TensorImpl*, Tensor> taken_;  // until `adopt`
  std::vector<Shard> shards_;                                 // the resident ones first
  std::unordered_map<const c10::TensorImpl*, size_t> places_;
  std::vector<std::span<const Shard>> resident_buckets_;  // each of which travels as one
  Tensor gradients_;                                      // all shards', in their order
  std::deque<Ranks::Wait> reductions_;
  BufferPool pool_;
};

}  // namespace dalle
