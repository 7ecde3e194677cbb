#pragma once

#include <torch/nn/module.h>

#include <map>
#include <set>

#include "runtime/tensor.h"

namespace dalle {

class Ranks;
class WeightCopies;

// The weights of linear layers and convolutions, but not those of heads or of very thin layers.
std::set<std::string> hidden_matrix_names(const torch::nn::Module& model);

// [count, rows, columns] with each singular value brought near 1, by a Newton-Schulz iteration.
Tensor orthogonalised(const Tensor& matrices);

// Muon (Jordan et al. 2024): Nesterov momentum, orthogonalised. An update is scaled to the usual
// size of AdamW's (Liu et al. 2025), so that the two share a learning rate.
class Muon {
 public:
  static constexpr double kMomentum = 0.95;

  struct Step {
    double learning_rate = 0;
    double weight_decay = 0;
    Tensor divisor;  // of the gradients
    Tensor finite;   // if it is false, nothing changes
    torch::ScalarType product_type = torch::kFloat;
    Tensor rate_factor;  // on the device; may be undefined
    const WeightCopies* copies = nullptr;
    const Ranks* sharded_among = nullptr;  // if the weights are shards
  };

  void add(const Tensor& weight, const Tensor& momentum) { add(weight, momentum, weight.sizes()); }
  // For a shard of a weight of this shape.
  void add(const Tensor& weight, const Tensor& momentum, at::IntArrayRef shape);

  // The gradients are in the order of `add`. Does not wait for the device.
  void step(at::TensorList gradients, const Step& step) const;

 private:
  std::vector<Tensor> weights_;
  std::vector<Tensor> momenta_;
  std::map<std::vector<int64_t>, std::vector<size_t>> by_shape_;
};

}  // namespace dalle
