#include "dalle/train/trainer.h"

#include <torch/utils.h>

#include <iomanip>

#include "dalle/core/log.h"
#include "dalle/core/progress.h"
#include "dalle/core/stop_signal.h"
#include "dalle/runtime/autocast.h"
#include "dalle/train/plateau.h"
#include "dalle/train/weight_average.h"
#include "position.h"
#include "running_means.h"

namespace dalle {
namespace {

// Finding the loss scale skips fewer than this, so more in a row mean that the run has diverged.
constexpr int64_t kMaxSkippedInARow = 50;
constexpr const char* kAdversaryPrefix = "adversary_optimizer.";

class Trainer {
 public:
  Trainer(Task& task, TrainingData& data, const RunFolder& folder, RunSetup setup)
      : task_(task),
        data_(data),
        folder_(folder),
        setup_(std::move(setup)),
        options_(setup_.options),
        optimizer_(task.trained_model(), options_.optimizer,
                   setup_.runtime.compute_type == torch::kHalf),
        average_(task.trained_model(), options_.ema_decay),
        plateau_(setup_.runtime.device),
        position_(Position::at_start(setup_.resumed, data.training().size())),
        earlier_seconds_(position_.seconds),
        last_step_(position_.last_step(options_)),
        saved_step_(position_.step),
        logged_step_(position_.step),
        last_good_step_(position_.step),
        metrics_(folder.logs() / "metrics.jsonl", position_.step),
        progress_({.unit = "step",
                   .first = position_.step,
                   .last = last_step_,
                   .max_seconds = options_.max_time ? seconds_left() : 0}) {
    if (const torch::nn::Module* adversary = task.adversary()) {
      // Its target moves, so it gets the short memory that is usual for a GAN.
      adversary_optimizer_.emplace(*adversary,
                                   OptimizerOptions{.adam_beta1 = 0.5, .adam_beta2 = 0.9},
                                   setup_.runtime.compute_type == torch::kHalf, kAdversaryPrefix);
    }
    if (setup_.resumed) {
      load(*setup_.resumed);
      setup_.resumed.reset();  // unmaps the file
    }
    if (options_.schedule.schedule_by_time) {
      setup_.stored_options["max_time"] = std::to_string(options_.max_time.value());
    }
    applied_steps_ = optimizer_.applied_steps();
  }

  TrainResult run() {
    const StopSignal stop_signal;
    if (position_.step >= last_step_ || seconds_left() <= 0) {
      const std::string message = concat("The run is already at step ", position_.step, ", epoch ",
                                         position_.samples_seen / position_.epoch_size, ". Raise ",
                                         limit_reached(), " to go on");
      if (!std::filesystem::exists(folder_.checkpoint_path())) {
        throw InputError(message, ", or use --init_from to start a new run from its weights.");
      }
      log::info(message + ".");
    } else {
      train_and_save();
    }
    return {.step = position_.step,
            .stop_signal = StopSignal::received(),
            .checkpoint = folder_.checkpoint_path()};
  }

 private:
  struct Accumulated {
    torch::Tensor loss;
    bool adversary_learns = false;
    Cursor next;
    Cursor prior_next;
  };

  void load(const Checkpoint& checkpoint) {
    optimizer_.load(checkpoint);
    average_.load(checkpoint);
    plateau_.load(checkpoint);
    if (adversary_optimizer_ && checkpoint.has_tensor(concat(kAdversaryPrefix, "applied_steps"))) {
      adversary_optimizer_->load(checkpoint);
    }
    if (position_.prior_cursor.item > 0 && options_.prior_folder.empty()) {
      log::warn("the run had a --prior_folder, and now goes on without one");
    }
  }

  // When this invocation began.
  double seconds_left() const {
    return static_cast<double>(options_.max_time.value_or(Progress::kEndless)) - earlier_seconds_;
  }

  const char* limit_reached() const {
    if (position_.step < last_step_) {
      return "--max_time";
    }
    return options_.max_steps && position_.step >= *options_.max_steps ? "--max_steps" : "--epochs";
  }

  void train_and_save() {
    const Stopwatch stopwatch;
    Loader batches = data_.training_batches(task_.training_settings(), position_.cursor);
    const auto prior = data_.prior_batches(task_.training_settings(), position_.prior_cursor);
    for (bool last = false; !last;) {
      Accumulated step;
      try {
        step = accumulate_gradients(batches, prior.get());
      } catch (const Interrupted&) {
        save();  // the signal came while waiting for data
        break;
      } catch (...) {
        save();  // no weight has changed since the last whole step
        throw;
      }
      finish_step(step);
      const double seconds = stopwatch.seconds();
      if (options_.schedule.schedule_by_time) {
        position_.seconds = earlier_seconds_ + seconds;
      }
      last =
          position_.step >= last_step_ || StopSignal::received() != 0 || seconds >= seconds_left();
      const auto is_due = [&](int64_t every) {
        return every > 0 && (last || position_.step % every == 0);
      };
      if (is_due(options_.log_every)) {
        log_step();
      }
      // Evaluating takes memory and time of its own, so the work so far is made safe first.
      if (is_due(options_.save_every_n_steps) || is_due(options_.eval_every)) {
        save();
      }
      if (is_due(options_.eval_every) && StopSignal::received() == 0) {
        evaluate();
      }
      progress_.advance(position_.step);
    }
    progress_.finish(position_.step);
    data_.skips().report();
    if (has_diverged()) {
      stop_as_diverged();
    }
    log::info(concat(StopSignal::received() != 0 ? "Stopped by a signal" : "Finished", " at step ",
                     position_.step, " after ", format_duration(stopwatch.seconds()), ". Saved ",
                     folder_.checkpoint_path()));
  }

  Accumulated accumulate_gradients(Loader& batches, Loader* prior) {
    Accumulated step{.prior_next = position_.prior_cursor};
    for (int64_t part = 0; part < options_.ga_steps; ++part) {
      const NoiseKey noise{.seed = derive_seed(setup_.seed, "training"),
                           .first_sample = position_.samples_seen + part * options_.batch_size};
      const Batch batch = batches.next().value();
      step.next = batch.next();
      const TaskLoss loss = add_gradients(batch, noise, /*weight=*/1, step);
      means_.add("loss", loss.total);
      for (const auto& [name, value] : loss.parts) {
        means_.add(name, value);
      }
      if (prior != nullptr) {
        const Batch other = prior->next().value();
        step.prior_next = other.next();
        means_.add("prior_loss",
                   add_gradients(other, noise.fork("prior"), options_.prior_weight, step).total);
      }
    }
    return step;
  }

  TaskLoss add_gradients(const Batch& batch, const NoiseKey& noise, double weight,
                         Accumulated& step) {
    TaskLoss loss = [&] {
      const AutocastScope precision(setup_.runtime.device, setup_.runtime.compute_type);
      return task_.loss(batch, position_.step, noise);
    }();
    const double divisor = static_cast<double>(options_.ga_steps) / weight;
    const torch::Tensor share = loss.total / divisor;
    optimizer_.backward(share);
    step.loss = step.loss.defined() ? step.loss + share.detach() : share.detach();
    if (loss.adversary.defined()) {
      adversary_optimizer_.value().backward(loss.adversary / divisor);
      step.adversary_learns = true;
    }
    return loss;
  }

  void finish_step(const Accumulated& step) {
    const double time_share =
        position_.seconds / static_cast<double>(options_.max_time.value_or(1));
    learning_rate_ = options_.schedule.learning_rate_at(position_.step, time_share) *
                     task_.rate_factor(position_.step);
    if (options_.schedule.lr_decay) {
      learning_rate_ = plateau_.decayed(learning_rate_);
      plateau_.add(step.loss);
      if (position_.samples_seen % position_.epoch_size + options_.samples_per_step() >=
          position_.epoch_size) {
        plateau_.end_epoch();
      }
    }
    loss_ = step.loss;
    grad_norm_ = optimizer_.step(learning_rate_, setup_.runtime.compute_type);
    if (step.adversary_learns) {
      adversary_optimizer_.value().step(learning_rate_);
    }
    task_.finish_step(position_.step);
    average_.update(position_.step);
    position_.cursor = step.next;
    position_.prior_cursor = step.prior_next;
    ++position_.step;
    position_.samples_seen += options_.samples_per_step();
  }

  void log_step() {
    Metrics line = means_.take();
    const int64_t steps = position_.step - std::exchange(logged_step_, position_.step);
    const double speed = static_cast<double>(steps * options_.samples_per_step()) /
                         std::exchange(since_log_, {}).seconds();
    progress_.report(position_.step, format_metrics({line.front(), {"samples/s", speed}}));

    const int64_t applied_steps = optimizer_.applied_steps();
    line.insert(line.end(),
                {{"samples_per_second", speed},
                 {"epoch", static_cast<double>(position_.samples_seen) /
                               static_cast<double>(position_.epoch_size)},
                 {"learning_rate", learning_rate_},
                 {"grad_norm", grad_norm_.item<double>()},
                 {"loss_scale", optimizer_.loss_scale()},
                 {"skipped_steps",
                  static_cast<double>(position_.imported_steps + position_.step - applied_steps)}});
    std::ranges::move(task_.settings_at(position_.step - 1), std::back_inserter(line));
    metrics_.write(position_.step, line);

    if (std::exchange(applied_steps_, applied_steps) != applied_steps) {
      last_good_step_ = position_.step;
    } else if (position_.step - last_good_step_ >= kMaxSkippedInARow) {
      stop_as_diverged();
    }
  }

  [[noreturn]] void stop_as_diverged() const {
    throw std::runtime_error(
        concat("the gradients have not been finite since about step ", last_good_step_,
               ". Lower --learning_rate or try --precision fp32, and --resume from step ",
               saved_step_, "."));
  }

  bool has_diverged() const { return loss_.defined() && !loss_.isfinite().item<bool>(); }

  void save() {
    if (position_.step == saved_step_) {
      return;
    }
    Checkpoint checkpoint(folder_.kind());
    average_.with_average([&] { task_.save(checkpoint); });
    average_.save(checkpoint);
    optimizer_.save(checkpoint);
    if (adversary_optimizer_) {
      adversary_optimizer_->save(checkpoint);
    }
    if (options_.schedule.lr_decay) {
      plateau_.save(checkpoint);
    }
    checkpoint.put_values("run", setup_.stored_options);
    position_.save(checkpoint);
    if (has_diverged()) {
      checkpoint.write(folder_.diverged_path());
      log::warn(concat("the loss is not finite, so step ", position_.step, " went to ",
                       folder_.diverged_path(), " and the last good checkpoint stays"));
      return;
    }
    checkpoint.write(folder_.checkpoint_path());
    saved_step_ = position_.step;
    folder_.keep_copy(position_.step, options_.keep_n_checkpoints);
  }

  void evaluate() {
    const torch::NoGradGuard no_grad;
    const AutocastScope precision(setup_.runtime.device, setup_.runtime.compute_type);
    Metrics results;
    try {
      average_.with_average([&] {
        results = task_.evaluate(folder_.logs() / concat("step_", std::setfill('0'), std::setw(7),
                                                         position_.step, ".png"));
      });
    } catch (const Interrupted&) {
      return;  // the next step sees the signal, and ends the run
    }
    if (!results.empty()) {
      metrics_.write(position_.step, results);
      log::info(concat("Evaluation at step ", position_.step, ": ", format_metrics(results)));
    }
  }

  Task& task_;
  TrainingData& data_;
  const RunFolder& folder_;
  RunSetup setup_;
  const TrainOptions& options_;
  Optimizer optimizer_;
  std::optional<Optimizer> adversary_optimizer_;
  WeightAverage average_;
  PlateauDecay plateau_;
  Position position_;
  double earlier_seconds_;
  int64_t last_step_;
  int64_t saved_step_;
  int64_t logged_step_;
  int64_t last_good_step_;
  int64_t applied_steps_ = 0;
  MetricsLog metrics_;
  Progress progress_;
  RunningMeans means_;
  double learning_rate_ = 0;
  torch::Tensor loss_;
  torch::Tensor grad_norm_;
  Stopwatch since_log_;
};

}  // namespace

TrainResult train(Task& task, TrainingData& data, const RunFolder& folder, RunSetup setup) {
  int64_t parameters = 0;
  for (const torch::Tensor& weight : task.trained_model().parameters()) {
    parameters += weight.numel();
  }
  log::info(concat("Model: ", parameters, " parameters"));
  return Trainer(task, data, folder, std::move(setup)).run();
}

}  // namespace dalle
