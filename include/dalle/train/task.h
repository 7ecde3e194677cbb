#pragma once

#include "dalle/checkpoint/checkpoint.h"
#include "dalle/runtime/noise.h"
#include "dalle/train/metrics.h"
#include "dalle/train/training_data.h"

namespace dalle {

struct TaskLoss {
  torch::Tensor total;
  std::vector<std::pair<std::string, torch::Tensor>> parts;  // logged beside it
  torch::Tensor adversary;  // the adversary's own loss, on the steps on which it learns
};

// What a model gives the training loop. The loop owns precision, accumulation, saving and signals.
class Task {
 public:
  virtual ~Task() = default;

  virtual const torch::nn::Module& trained_model() const = 0;
  // A second model, with an optimizer of its own.
  virtual const torch::nn::Module* adversary() const { return nullptr; }
  virtual LoaderSettings training_settings() const = 0;

  // `step` counts from 0.
  virtual TaskLoss loss(const Batch& batch, int64_t step, const NoiseKey& noise) = 0;
  // These two are for whatever learns without the optimizers. The first runs before them, and must
  // change nothing that is saved. The second runs after them, and must exchange nothing, so that a
  // lost rank never leaves half a step.
  virtual void prepare_update(int64_t /*step*/) {}
  virtual void finish_step(int64_t /*step*/) {}
  // Multiplies the schedule's learning rate.
  virtual double rate_factor(int64_t /*step*/) const { return 1; }
  // Scheduled values to log.
  virtual Metrics settings_at(int64_t /*step*/) const { return {}; }

  // Measures the model and draws a preview. Must change nothing that training depends on. May throw
  // Interrupted.
  virtual Metrics evaluate(const std::filesystem::path& preview) = 0;

  virtual void save(Checkpoint& checkpoint) const = 0;
};

}  // namespace dalle
