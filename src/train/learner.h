#pragma once

#include "dalle/train/gradient_sum.h"
#include "dalle/train/plateau.h"
#include "dalle/train/trainer.h"
#include "dalle/train/weight_average.h"
#include "position.h"
#include "running_means.h"

namespace dalle {

// A task with its optimizers, schedule and averages: all that turns batches into new weights.
// Unless it says otherwise, every rank must make each call.
class Learner {
 public:
  // Takes rank 0's weights, and the state of any resumed run. The arguments must outlive it.
  Learner(Task& task, const SharedBatch& batch, const RunFolder& folder, const RunSetup& setup);

  struct Part {
    int64_t index = 0;  // among the step's --ga_steps
    bool is_prior = false;
    bool is_last = false;  // after it, every rank has the step's whole gradient
  };

  // These two change no weight.
  void add_gradients(const Batch& rows, const Position& position, const Part& part);
  void prepare_update(const Position& position);
  // Unless the optimizer is sharded, it needs no other rank.
  void update_weights(const Position& position);

  // The mean losses since the last time.
  Metrics take_losses() { return means_.take(batch_); }
  // Of the last step. These three exchange nothing, and wait for the device.
  Metrics optimizer_metrics() const;
  int64_t applied_steps() const { return optimizer_.applied_steps(); }
  bool has_diverged() const { return loss_.defined() && !loss_.isfinite().item<bool>(); }

  // For one rank alone.
  Metrics evaluate(const std::filesystem::path& preview);
  // Rank 0's is the whole state. Unless the optimizer is sharded, it needs no other rank.
  void save(Checkpoint& checkpoint);

 private:
  void load(const Checkpoint& checkpoint);

  Task& task_;
  const SharedBatch& batch_;
  const RunSetup& setup_;
  const TrainOptions& options_;
  Optimizer optimizer_;
  GradientSum gradients_;
  std::optional<Optimizer> adversary_optimizer_;
  std::optional<GradientSum> adversary_gradients_;
  WeightAverage average_;
  PlateauDecay plateau_;
  RunningMeans means_;

  torch::Tensor coming_loss_;  // this rank's part of the step's, and all of it once prepared
  bool adversary_learns_ = false;
  // Of the last step.
  double learning_rate_ = 0;
  torch::Tensor loss_;
  torch::Tensor grad_norm_;
};

}  // namespace dalle
