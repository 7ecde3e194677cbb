#include "dalle/train/trainer.h"

#include <torch/utils.h>

#include <iomanip>

#include "dalle/core/log.h"
#include "dalle/core/progress.h"
#include "dalle/core/stop_signal.h"
#include "dalle/runtime/autocast.h"
#include "dalle/train/plateau.h"
#include "position.h"

namespace dalle {
namespace {

// Finding the loss scale skips fewer than this, so more in a row mean that the run has diverged.
constexpr int64_t kMaxSkippedInARow = 50;

// Means since the last log line, summed on the device so that only `take` waits for it.
class RunningMeans {
 public:
  void add(const std::string& name, const torch::Tensor& value) {
    auto entry = std::ranges::find(sums_, name, &Sum::name);
    if (entry == sums_.end()) {
      entry = sums_.insert(
          entry, {.name = name, .total = torch::zeros({}, value.options().dtype(torch::kDouble))});
    }
    entry->total.add_(value.detach());
    ++entry->count;
  }

  Metrics take() {
    Metrics means;
    for (const Sum& sum : std::exchange(sums_, {})) {
      means.emplace_back(sum.name, sum.total.item<double>() / static_cast<double>(sum.count));
    }
    return means;
  }

 private:
  struct Sum {
    std::string name;
    torch::Tensor total;
    int64_t count = 0;
  };
  std::vector<Sum> sums_;
};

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
        plateau_(setup_.runtime.device),
        position_(Position::at_start(setup_.resumed, data.training().size())),
        last_step_(position_.last_step(options_)),
        saved_step_(position_.step),
        logged_step_(position_.step),
        last_good_step_(position_.step),
        metrics_(folder.logs() / "metrics.jsonl", position_.step),
        progress_({.unit = "step",
                   .first = position_.step,
                   .last = last_step_,
                   .max_seconds = static_cast<double>(options_.max_time.value_or(0))}) {
    if (setup_.resumed) {
      optimizer_.load(*setup_.resumed);
      plateau_.load(*setup_.resumed);
      setup_.resumed.reset();  // unmaps the file
    }
    applied_steps_ = optimizer_.applied_steps();
  }

  TrainResult run() {
    const StopSignal stop_signal;
    if (position_.step >= last_step_) {
      const bool by_steps = options_.max_steps && position_.step >= *options_.max_steps;
      const std::string message = concat("The run is already at step ", position_.step, ", epoch ",
                                         position_.samples_seen / position_.epoch_size, ". Raise ",
                                         by_steps ? "--max_steps" : "--epochs", " to go on");
      if (!std::filesystem::exists(folder_.checkpoint_path())) {
        throw InputError(message, ", or add --fine_tune to start a new run from its weights.");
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
    Cursor next;
  };

  void train_and_save() {
    const Stopwatch stopwatch;
    Loader batches = data_.training_batches(task_.training_settings(), position_.cursor);
    for (bool last = false; !last;) {
      Accumulated step;
      try {
        step = accumulate_gradients(batches);
      } catch (const Interrupted&) {
        save();  // the signal came while waiting for data
        break;
      } catch (...) {
        save();  // no weight has changed since the last whole step
        throw;
      }
      position_.cursor = step.next;
      finish_step(step.loss);
      last = position_.step >= last_step_ || StopSignal::received() != 0 ||
             (options_.max_time && stopwatch.seconds() >= static_cast<double>(*options_.max_time));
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

  Accumulated accumulate_gradients(Loader& batches) {
    Accumulated step;
    for (int64_t part = 0; part < options_.ga_steps; ++part) {
      const Batch batch = batches.next().value();
      step.next = batch.next();
      const TaskLoss loss = [&] {
        const AutocastScope precision(setup_.runtime.device, setup_.runtime.compute_type);
        return task_.loss(batch, position_.step,
                          {.seed = derive_seed(setup_.seed, "training"),
                           .first_sample = position_.samples_seen + part * options_.batch_size});
      }();
      const torch::Tensor share = loss.total / options_.ga_steps;
      optimizer_.backward(share);
      means_.add("loss", loss.total);
      step.loss = part == 0 ? share.detach() : step.loss + share.detach();
      for (const auto& [name, value] : loss.parts) {
        means_.add(name, value);
      }
    }
    return step;
  }

  void finish_step(const torch::Tensor& loss) {
    learning_rate_ =
        options_.schedule.learning_rate_at(position_.step) * task_.rate_factor(position_.step);
    if (options_.schedule.lr_decay) {
      learning_rate_ = plateau_.decayed(learning_rate_);
      plateau_.add(loss);
      if (position_.samples_seen % position_.epoch_size + options_.samples_per_step() >=
          position_.epoch_size) {
        plateau_.end_epoch();
      }
    }
    loss_ = loss;
    grad_norm_ = optimizer_.step(learning_rate_);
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
    task_.save(checkpoint);
    optimizer_.save(checkpoint);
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
      results = task_.evaluate(folder_.logs() / concat("step_", std::setfill('0'), std::setw(7),
                                                       position_.step, ".png"));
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
  PlateauDecay plateau_;
  Position position_;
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
