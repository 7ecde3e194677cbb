#pragma once

#include <span>

#include "checkpoint/checkpoint.h"
#include "runtime/noise.h"
#include "train/evaluation/metrics.h"
#include "train/loop/training_data.h"

namespace dalle {

struct TaskLoss {
  Tensor total;
  std::vector<std::pair<std::string, Tensor>> parts;  // logged beside it
  Tensor adversary;  // the adversary's own loss, on the steps on which it learns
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
  // change nothing that is saved. The second runs after them, and must run no collective, so that a
  // lost rank never leaves half a step.
  virtual void prepare_update(int64_t /*step*/) {}
  virtual void finish_step(int64_t /*step*/) {}
  // Multiplies the schedule's learning rate.
  virtual double rate_factor(int64_t /*step*/) const { return 1; }
  // Scheduled values to log.
  virtual Metrics settings_at(int64_t /*step*/) const { return {}; }

  // Measures the model and draws a preview. Must change nothing that training depends on. May throw
  // Interrupted.
  virtual Metrics evaluate(const fs::path& preview) = 0;

  virtual void save(Checkpoint& checkpoint) const = 0;
};

// A task that can say how well its weights do on a fixed batch, which is how a run tells weights
// that have blown up from a hard batch. No call changes the training state, or communicates
// anything.
class ProbedTask : public Task {
 public:
  // Before a probe or an evaluation, for a loss that has a schedule.
  virtual void set_step(int64_t /*step*/) {}
  // Without random crops or dropped captions. Its batch size is the least that will do.
  virtual LoaderSettings probe_settings() const = 0;
  // Without dropout, and with the same draws every time.
  virtual double probe(const Batch& batch) = 0;
  // What that measures, for messages.
  virtual const char* probe_name() const { return "loss"; }
  // The most that healthy weights give, if they once gave `lowest`.
  virtual double probe_limit(double lowest) const = 0;
};

// A task whose step can be replayed as a CUDA graph. From `stage_step` on, its `loss`,
// `prepare_update` and `finish_step` read no tensor on the host, and use the step's number only in
// ways that the variant tells apart. Their batches have tensors on the device, and no examples.
class CapturableTask : public ProbedTask {
 public:
  // Puts what changes from step to step on the device, and drops anything left of an unfinished
  // step. Returns the step's variant: two steps of one variant launch the same kernels, and a
  // higher one takes more memory.
  virtual int64_t stage_step(std::span<const Batch> batches, int64_t step) = 0;
  // If not, its steps run as any other task's.
  virtual bool has_fixed_shapes() const { return true; }
};

}  // namespace dalle
