#pragma once

#include "runtime/ranks.h"
#include "train/optimizers/moment.h"
#include "train/optimizers/muon.h"

namespace dalle {

struct UpdateStep;
class WeightShards;

enum class OptimizerKind : uint8_t { kAdamW, kMuon, kAdamW8Bit };

struct OptimizerOptions {
  double clip_grad_norm = 0;
  double weight_decay = 0;
  double adam_beta1 = 0.9;
  double adam_beta2 = 0.999;
  OptimizerKind optimizer = OptimizerKind::kAdamW;
  double muon_rate_factor = 1;

  void declare(OptionSet& options);
};

// Where an optimizer keeps its state.
struct StatePlacement {
  // Each of these ranks holds the state of some weights, updates those, and sends them to the rest
  // (ZeRO stage 1, Rajbhandari et al. 2020). All must have the same gradients.
  const Ranks* shared_among = &Ranks::alone();
  fs::path offload_folder;  // for AdamW's state; empty for none
  // If there are any, it updates these instead of the model's weights, and its state is theirs.
  const WeightShards* shards = nullptr;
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
            std::string prefix = "optimizer.", const StatePlacement& placement = {});

  // Adds this loss's gradients to those that `step` will use.
  void backward(const Tensor& loss) const;
  // Updates the weights and drops the gradients. Returns their norm before clipping.
  // Muon's products run in bf16 if the model's do.
  Tensor step(double learning_rate, torch::ScalarType compute_type = torch::kFloat);
  // The same in two parts, of which a CUDA graph can replay the second.
  void set_learning_rate(double learning_rate) const { learning_rate_.fill_(learning_rate); }
  Tensor apply(torch::ScalarType compute_type);
  // Without a step.
  void drop_gradients() const;
  // From now on, steps keep these equal to the weights. They must outlive the optimizer.
  void keep_current(const WeightCopies& copies) { copies_ = &copies; }

  // These two wait for the device.
  int64_t applied_steps() const { return applied_steps_.item<int64_t>(); }
  double loss_scale() const { return scales_loss_ ? loss_scale_.item<double>() : 1; }

  // If the state is shared, every rank must call this, and rank 0 gets all of it.
  void save(Checkpoint& checkpoint) const;
  void load(const Checkpoint& checkpoint) const;

 private:
  struct Weight {
    std::string name;
    Tensor values;
    int owner = 0;
    Moment mean;
    std::optional<Moment> square;  // Muon has none
    bool decays = false;
  };

  void add_weights(const torch::nn::Module& model, const fs::path& offload_folder);
  void run_adam(const std::vector<Tensor>& gradients, const UpdateStep& step) const;
  void send_weights() const;
  bool owns(const Weight& weight) const { return weight.owner == ranks_.rank(); }
  // By stored name.
  std::map<std::string, const Moment*> moments_of(const Weight& weight) const;
  std::map<std::string, Tensor> counters() const;

  OptimizerOptions options_;
  bool scales_loss_;
  std::string prefix_;
  const Ranks& ranks_;
  const WeightShards* shards_;
  std::vector<Weight> weights_;
  Muon muon_;
  const WeightCopies* copies_ = nullptr;
  Tensor learning_rate_;
  Tensor applied_steps_;
  Tensor loss_scale_;
  Tensor steps_since_overflow_;
};

}  // namespace dalle
