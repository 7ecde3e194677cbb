#pragma once

#include "ops/weight_copies.h"
#include "train/loop/gradient_sum.h"
#include "train/loop/position.h"
#include "train/loop/running_means.h"
#include "train/loop/step_graphs.h"
#include "train/loop/task.h"
#include "train/loop/trainer.h"
#include "train/optimizers/plateau.h"
#include "train/optimizers/weight_average.h"

namespace dalle {

// How a run launches its steps. If they are `staged`, their inputs are at fixed addresses and their
// shapes are few, and with a capturer too they replay as graphs, to the same bits.
struct LaunchMode {
  bool staged = false;
  GraphCapturer capturer;

  static LaunchMode of(const RunSetup& setup);
};

// A task with its optimizers, LR schedule and EMA: all that turns batches into new weights.
// Unless it says otherwise, every rank must make each call.
class Engine {
 public:
  // Takes rank 0's weights, and the state of any resumed run. The arguments must outlive it.
  // Only a CapturableTask is staged.
  Engine(Task& task, const SharedBatch& batch, const RunSetup& setup,
         const fs::path& offload_folder, const LaunchMode& mode);

  struct Part {
    int64_t index = 0;  // among the step's --ga_steps
    bool is_prior = false;
    bool is_last = false;  // after it, every rank has the step's whole gradient
  };

  // These two change no weight. A step that replays does all its work in `update_weights`.
  void add_gradients(const Batch& rows, const Position& position, const Part& part);
  void prepare_update(const Position& position);
  // Unless something is sharded, it needs no other rank.
  void update_weights(const Position& position);
  // If that has thrown: whether some weights may have changed.
  bool has_begun_update() const { return has_begun_update_; }

  // The mean losses since the last time.
  Metrics take_losses() { return means_.take(batch_); }
  // Of the last step. These three run no collective, and synchronize the device.
  Metrics optimizer_metrics() const;
  int64_t applied_steps() const { return optimizer_.applied_steps(); }
  double loss_scale() const { return optimizer_.loss_scale(); }
  const Tensor& last_loss() const { return loss_; }
  const Tensor& last_grad_norm() const { return grad_norm_; }
  const std::optional<StepGraphs>& graphs() const { return graphs_; }

  // Rank 0 runs `work`, while the others wait, and send it any shards that it needs.
  void on_rank_zero(const std::function<void()>& work);
  // The same for work that uses only the average of the weights.
  void evaluate_on_rank_zero(const std::function<void()>& work);

  // These three are for one rank alone, and with sharded weights only for such work.
  void without_learning(const std::function<void()>& work);
  Metrics evaluate(int64_t step, const fs::path& preview);
  void save_weights(Checkpoint& checkpoint);
  // Rank 0's is the whole state. Unless something is sharded, it needs no other rank. With sharded
  // weights, it must be written within `on_rank_zero`.
  void save(Checkpoint& checkpoint);

 private:
  void load(const Checkpoint& checkpoint);
  // With sharded weights, these two save this rank's shards.
  void save_own_weights(Checkpoint& checkpoint);
  void save_own_state(Checkpoint& checkpoint);
  // What a graph captures.
  void run_part(const Batch& rows, int64_t step, NoiseKey noise, const Part& part);
  void run_staged_parts(int64_t step);
  void collect(int64_t step);
  void apply_update(int64_t step);
  // What it reads anew.
  bool stage(const Position& position);
  void set_schedules(const Position& position);

  std::optional<CaptureStream> stream_;
  Task& task_;
  const SharedBatch& batch_;
  const RunSetup& setup_;
  const TrainOptions& options_;
  ShardedModel* sharded_;  // may be null
  std::optional<WeightCopies> copies_;
  Optimizer optimizer_;
  GradientSum gradients_;
  std::optional<Optimizer> adversary_optimizer_;
  std::optional<GradientSum> adversary_gradients_;
  ModelEma average_;
  PlateauDecay plateau_;
  RunningMeans means_;

  Tensor coming_loss_;  // this rank's part of the step's, and all of it once prepared
  bool adversary_learns_ = false;
  bool has_begun_update_ = false;
  // Of the last step.
  double learning_rate_ = 0;
  Tensor loss_;
  Tensor grad_norm_;

  CapturableTask* capturable_ = nullptr;
  std::optional<StepGraphs> graphs_;
  std::vector<Batch> staged_batches_;
  std::vector<Part> staged_parts_;
  Tensor samples_seen_;   // on the device
  bool replays_ = false;  // this step
};

// A trainer's steps on the caller's batches, with no data set, log or checkpoint: for benchmarks.
class StepRunner {
 public:
  // By default it launches as a trainer would.
  StepRunner(std::unique_ptr<Task> task, const TrainOptions& options, const Runtime& runtime,
             const std::optional<LaunchMode>& mode = std::nullopt)
      : task_(std::move(task)),
        setup_{.options = options, .runtime = runtime},
        batch_(Ranks::alone(), options.batch_size),
        engine_(*task_, batch_, setup_, {}, mode.value_or(LaunchMode::of(setup_))) {}

  // Takes --ga_steps batches, and returns the loss. Does not wait for the device.
  const Tensor& step(std::span<const Batch> batches) {
    for (int64_t index = 0; index < std::ssize(batches); ++index) {
      engine_.add_gradients(batches[index], position_,
                            {.index = index, .is_last = index + 1 == std::ssize(batches)});
    }
    engine_.prepare_update(position_);
    engine_.update_weights(position_);
    ++position_.step;
    position_.samples_seen += setup_.options.samples_per_step();
    return engine_.last_loss();
  }

  Engine& engine() { return engine_; }
  int64_t replays() const { return engine_.graphs() ? engine_.graphs()->replays() : 0; }

 private:
  std::unique_ptr<Task> task_;
  RunSetup setup_;
  SharedBatch batch_;
  Engine engine_;
  Position position_{.epoch_size = std::numeric_limits<int32_t>::max()};
};

}  // namespace dalle
