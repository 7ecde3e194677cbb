#pragma once

#include "checkpoint/checkpoint.h"

namespace dalle {

// The EMA of --ema_decay. A checkpoint holds it as the model, so that every reader gets
// the EMA, and holds the raw training weights separately.
class ModelEma {
 public:
  // With a decay of 0 it does nothing.
  ModelEma(const torch::nn::Module& model, double decay)
      : ModelEma(model.named_parameters().pairs(), decay) {}
  ModelEma(const std::vector<std::pair<std::string, Tensor>>& weights, double decay);

  // `step` counts from 0. The decay is lower at first, so that the random start is soon forgotten.
  void update(int64_t step) const;
  // The same in two parts, of which a CUDA graph can replay the second.
  void set_step(int64_t step) const;
  void apply() const;

  // Runs `work` with the EMA weights in the model.
  void with_average(const std::function<void()>& work);

  void save(Checkpoint& checkpoint) const;
  // The model must have loaded the checkpoint before this object was made.
  void load(const Checkpoint& checkpoint) const;

 private:
  void swap_weights();

  double decay_;
  std::vector<std::string> names_;
  std::vector<Tensor> weights_;
  std::vector<Tensor> others_;  // the average, unless the model has it
  Tensor share_;                // of the weights in the next average
};

}  // namespace dalle
