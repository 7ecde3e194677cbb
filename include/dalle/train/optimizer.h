#pragma once

#include "dalle/checkpoint/checkpoint.h"
#include "dalle/train/muon.h"

namespace dalle {

enum class OptimizerKind : uint8_t { kAdamW, kMuon };

struct OptimizerOptions {
  double clip_grad_norm = 0;
  double weight_decay = 0;
  double adam_beta1 = 0.9;
  double adam_beta2 = 0.999;
  OptimizerKind optimizer = OptimizerKind::kAdamW;
  double muon_rate_factor = 1;

  void declare(OptionSet& options);
};

// Fused AdamW, or Muon for the hidden matrices, with clipping and, for fp16, dynamic loss scaling.
// A step whose gradients are not finite changes no weight. Those decisions are made on the device,
// so a step never waits for it.
class Optimizer {
 public:
  static constexpr double kInitialLossScale = 65536;
  // The scale halves at each overflow, and doubles after this many steps without one.
  static constexpr int64_t kLossScaleGrowthSteps = 2000;

  // Its state is saved under `prefix`.
  Optimizer(const torch::nn::Module& model, const OptimizerOptions& options, bool scales_loss,
            const std::string& prefix = "optimizer.");

  // Adds this loss's gradients to those that `step` will use.
  void backward(const torch::Tensor& loss) const;
  // Updates the weights and drops the gradients. Returns their norm before clipping.
  // Muon's products run in bf16 if the model's do.
  torch::Tensor step(double learning_rate, torch::ScalarType compute_type = torch::kFloat);

  // These two wait for the device.
  int64_t applied_steps() const { return applied_steps_.item<int64_t>(); }
  double loss_scale() const { return scales_loss_ ? loss_scale_.item<double>() : 1; }

  void save(Checkpoint& checkpoint) const;
  void load(const Checkpoint& checkpoint) const;

 private:
  struct Group {
    double weight_decay = 0;
    std::vector<torch::Tensor> weights;
    std::vector<torch::Tensor> first_moments;
    std::vector<torch::Tensor> second_moments;
  };

  OptimizerOptions options_;
  bool scales_loss_;
  Muon muon_;
  Group matrices_;
  Group vectors_;  // biases, norms and scales, which do not decay
  torch::Tensor applied_steps_;
  torch::Tensor loss_scale_;
  torch::Tensor steps_since_overflow_;
  std::map<std::string, torch::Tensor> state_;  // all of the above but the weights, by stored name
};

}  // namespace dalle
