#include "train/loop/trainer.h"

#include "core/log.h"
#include "core/progress.h"
#include "core/stop_signal.h"
#include "models/footprint.h"
#include "train/loop/agreement.h"
#include "train/loop/cursors.h"
#include "train/loop/loading_monitor.h"
#include "train/loop/position.h"
#include "train/output/saver.h"
#include "train/sharding/sharded_model.h"

namespace dalle {
namespace {

class Trainer {
 public:
  Trainer(Task& task, TrainingData& data, const RunFolder& folder, RunSetup setup,
          const Position& start)
      : task_(task),
        data_(data),
        folder_(folder),
        setup_(std::move(setup)),
        options_(setup_.options),
        ranks_(*setup_.ranks),
        engine_(task, data.shared_batch(), setup_, folder.logs(), LaunchMode::of(setup_)),
        monitor_(task, engine_, data, setup_, start.step),
        loading_(options_.num_workers, data.streams()),
        position_(start),
        cursors_("cursor", data.shared_batch().share(), data.streams()),
        prior_cursors_("prior_cursor", data.shared_batch().share(), data.prior_streams()),
        earlier_seconds_(start.seconds),
        last_step_(start.last_step(options_)),
        first_step_(start.step),
        logged_step_(start.step),
        saver_({.folder = folder,
                .data = data,
                .setup = setup_,
                .position = position_,
                .monitor = monitor_,
                .state = [this] { return current_state(); },
                .engine = engine_}),
        files_(saver_.files()),
        progress_({.unit = "step",
                   .first = start.step,
                   .last = last_step_,
                   .max_seconds = options_.max_time ? seconds_left() : 0}) {
    if (setup_.resumed) {
      load_cursors(*setup_.resumed);
      setup_.resumed.reset();  // unmaps the file
    }
  }

  TrainResult run() {
    const StopSignal stop_signal;
    const bool is_over = position_.step >= last_step_ || seconds_left() <= 0;
    engine_.evaluate_on_rank_zero([&] {
      if (files_->lacks_score_at(position_.step, is_due(options_.eval_every, is_over))) {
        files_->evaluate(engine_, monitor_, position_.step, is_over);
      }
    });
    if (is_over || is_out_of_patience()) {
      report_nothing_to_do();
    } else {
      train_and_save();
    }
    return {.step = position_.step,
            .stop_signal = StopSignal::received(),
            .checkpoint = folder_.checkpoint_path()};
  }

 private:
  void load_cursors(const Checkpoint& checkpoint) {
    if (!cursors_.load(checkpoint) && !data_.streams()) {
      cursors_.move_to({{.item = position_.samples_seen}});
    }
    if (prior_cursors_.load(checkpoint) && options_.prior_folder.empty()) {
      log::warn("the run had a --prior_folder, but resumes without one");
    }
  }

  // When this invocation began.
  double seconds_left() const {
    return static_cast<double>(options_.max_time.value_or(Progress::kEndless)) - earlier_seconds_;
  }

  const char* limit_reached() const {
    if (position_.step < last_step_) {
      return seconds_left() > 0 ? "--patience" : "--max_time";
    }
    return options_.max_steps && position_.step >= *options_.max_steps ? "--max_steps" : "--epochs";
  }

  void train_and_save() {
    stopwatch_ = {};
    batches_ = data_.training_batches(task_.training_settings(), cursors_.own());
    prior_batches_ = data_.prior_batches(task_.training_settings(), prior_cursors_.own());
    for (bool last = false; !last;) {
      try {
        last = take_step();
      } catch (const RankLost&) {
        rescue();
        throw;
      }
      progress_.advance(position_.step);
    }
    progress_.finish(position_.step);
    report_ending();
  }

  // Returns whether the run ends here.
  bool take_step() {
    const Stopwatch step_time;
    StepAgreement agreed;
    try {
      agreed = accumulate_gradients();
    } catch (const Interrupted&) {
      // The signal came while a rank waited for data.
      monitor_.check(position_.step, /*measures=*/true);
      saver_.save(/*last=*/true);
      return true;
    } catch (...) {
      rescue();
      throw;
    }
    finish_step(agreed);
    loading_.add_step(step_time.seconds(), std::exchange(waiting_seconds_, 0));
    const bool stopped = agreed.stop_signal != 0;
    return do_what_is_due(
        position_.step >= last_step_ || stopped || agreed.seconds >= seconds_left(), stopped);
  }

  StepAgreement accumulate_gradients() {
    StepReport report{.prior_next = prior_cursors_.own()};
    for (int64_t index = 0; index < options_.ga_steps; ++index) {
      const bool is_last = index + 1 == options_.ga_steps;
      engine_.add_gradients(next_rows(*batches_, report.next), position_,
                            {.index = index, .is_last = is_last && !prior_batches_});
      if (prior_batches_) {
        engine_.add_gradients(next_rows(*prior_batches_, report.prior_next), position_,
                              {.index = index, .is_prior = true, .is_last = is_last});
      }
    }
    engine_.prepare_update(position_);
    report.stop_signal = StopSignal::received();
    report.seconds = stopwatch_.seconds();
    return agree_on_step(ranks_, report);
  }

  Batch next_rows(Loader& batches, Cursor& next) {
    Batch rows;
    ranks_.share_failure([&] {
      const Stopwatch waiting;
      rows = batches.next().value();
      waiting_seconds_ += waiting.seconds();
    });
    next = rows.next();
    return rows;
  }

  void finish_step(const StepAgreement& agreed) {
    try {
      engine_.update_weights(position_);
    } catch (...) {
      rescue();  // a step that was to replay has only now been tried
      throw;
    }
    monitor_.note_step();
    cursors_.move_to(agreed.next);
    prior_cursors_.move_to(agreed.prior_next);
    ++position_.step;
    position_.samples_seen += options_.samples_per_step();
    if (options_.schedule.schedule_by_time) {
      position_.seconds = earlier_seconds_ + agreed.seconds;
    }
    if (agreed.stop_signal != 0) {
      StopSignal::note(agreed.stop_signal);
    }
  }

  bool is_due(int64_t every, bool last) const {
    return every > 0 && (last || position_.step % every == 0);
  }

  // Returns whether the run ends here.
  bool do_what_is_due(bool last, bool stopped) {
    const bool logs = is_due(options_.log_every, last);
    if (logs) {
      log_step();
      is_cancelled_ = options_.on_log && rank_zero_says(is_cancelled_);
      stopped = stopped || is_cancelled_;
      last = last || stopped;
    }
    const bool evaluates = is_due(options_.eval_every, last);
    // Evaluating takes memory and time of its own, so the work so far is made safe first.
    const bool saves = is_due(options_.save_every_n_steps, last) || evaluates;
    if (!saves && !logs && !is_due(LossHistory::kCapacity, last)) {
      return false;
    }
    monitor_.check(position_.step, /*measures=*/saves || saver_.owes_a_save());
    if (saves || saver_.owes_a_save()) {
      saver_.save(last);
    }
    if (monitor_.is_unrecoverable() && !stopped) {
      saver_.stop_as_diverged();
    }
    if (!evaluates || stopped || saver_.has_diverged(last)) {
      return last;
    }
    engine_.evaluate_on_rank_zero(
        [&] { files_->evaluate(engine_, monitor_, position_.step, last); });
    if (last || !is_out_of_patience()) {
      return last;
    }
    log::info(concat("Stopping early: --patience ", options_.patience,
                     " evaluations without a better validation score"));
    saver_.save(/*last=*/true);
    return true;
  }

  bool rank_zero_says(bool own) const {
    return ranks_.gather(torch::tensor(own ? 1 : 0))[0].item<int>() == 1;
  }

  bool is_out_of_patience() const {
    return options_.patience > 0 &&
           rank_zero_says(files_ != nullptr && files_->is_out_of_patience());
  }

  int64_t skipped_steps() const {
    return position_.imported_steps + position_.step - engine_.applied_steps();
  }

  void log_step() {
    Metrics line = engine_.take_losses();
    if (files_ == nullptr) {
      return;
    }
    const int64_t steps = position_.step - std::exchange(logged_step_, position_.step);
    const double speed = static_cast<double>(steps * options_.samples_per_step()) /
                         std::exchange(since_log_, {}).seconds();
    progress_.report(position_.step, format_metrics({line.front(), {"samples/s", speed}}));
    line.emplace_back("samples_per_second", speed);
    line.emplace_back("epoch", static_cast<double>(position_.samples_seen) /
                                   static_cast<double>(position_.epoch_size));
    std::ranges::move(engine_.optimizer_metrics(), std::back_inserter(line));
    line.emplace_back("skipped_steps", skipped_steps());
    std::ranges::move(task_.settings_at(position_.step - 1), std::back_inserter(line));
    files_->log(position_.step, line);
    is_cancelled_ = options_.on_log && !options_.on_log(position_.step, line);
  }

  Checkpoint current_state() {
    Checkpoint checkpoint(folder_.kind());
    engine_.save(checkpoint);
    checkpoint.put_values("run", setup_.stored_options);
    position_.save(checkpoint);
    monitor_.save(checkpoint);
    cursors_.save(checkpoint);
    prior_cursors_.save(checkpoint);
    return checkpoint;
  }

  void rescue() {
    if (!engine_.has_begun_update()) {
      saver_.rescue();
    }
  }

  std::string where_the_best_is() const {
    return files_ != nullptr && files_->best().record() ? ". " + files_->best().description() : "";
  }

  void report_nothing_to_do() const {
    const std::string message = concat("The run is already at step ", position_.step, ", epoch ",
                                       position_.samples_seen / position_.epoch_size, ". Raise ",
                                       limit_reached(), " to resume");
    if (!fs::exists(folder_.checkpoint_path())) {
      throw InputError(message, ", or use --init_from to start a new run from its weights.");
    }
    log::info(concat(message, where_the_best_is(), "."));
  }

  void report_ending() {
    data_.skips().report();
    const bool stopped = StopSignal::received() != 0 || is_cancelled_;
    const char* ending = is_cancelled_ ? "Stopped by the callback" : "Stopped by a signal";
    if (saver_.has_diverged(/*last=*/true) && stopped) {
      log::info(concat(ending, " while diverged. --resume continues from the healthy checkpoint."));
      return;
    }
    if (saver_.has_diverged(/*last=*/true) ||
        (files_ != nullptr && files_->checkpoints().latest_step() != position_.step)) {
      saver_.stop_as_diverged();
    }
    if (const int64_t skipped = skipped_steps(); skipped > 0) {
      log::info(concat("Steps skipped because their gradients were not finite: ", skipped));
    }
    log::info(
        concat(stopped ? ending : "Finished", " at step ", position_.step, " after ",
               format_duration(stopwatch_.seconds()),
               position_.step > first_step_ ? concat(". Saved ", folder_.checkpoint_path()) : "",
               where_the_best_is()));
    if (stopped) {
      log::info("To resume, run the same command with --resume");
    }
  }

  Task& task_;
  TrainingData& data_;
  const RunFolder& folder_;
  RunSetup setup_;
  const TrainOptions& options_;
  const Ranks& ranks_;
  Engine engine_;
  DivergenceMonitor monitor_;
  LoadingMonitor loading_;
  Position position_;
  Cursors cursors_;
  Cursors prior_cursors_;
  std::unique_ptr<Loader> batches_;
  std::unique_ptr<Loader> prior_batches_;
  double earlier_seconds_;
  int64_t last_step_;
  int64_t first_step_;
  int64_t logged_step_;
  double waiting_seconds_ = 0;  // for this step's batches
  bool is_cancelled_ = false;
  Saver saver_;
  RunFiles* files_;  // only on rank 0
  Progress progress_;
  Stopwatch stopwatch_;
  Stopwatch since_log_;
};

}  // namespace

TrainResult train(Task& task, TrainingData& data, const RunFolder& folder, RunSetup setup) {
  const int64_t parameters = count_values(task.trained_model());
  log::info(concat("Model: ", parameters, " parameters"));
  const Position start = Position::at_start(setup.resumed, data.training().size());
  fit_schedule(setup, start);
  if (setup.options.schedule.schedule_by_time) {
    setup.stored_options["max_time"] = std::to_string(setup.options.max_time.value());
  }

  OptionValues facts = setup.stored_options;
  facts.insert({{"parameters", concat(parameters)},
                {"training samples", concat(start.epoch_size)},
                {"first step", concat(start.step)},
                {"last step", concat(start.last_step(setup.options))},
                {"max_time", concat(setup.options.max_time.value_or(0))},
                {"shard_degree", concat(setup.options.scaling.shard_degree.value_or(0))},
                {"a callback", setup.options.on_log ? "yes" : "no"},
                {"a prior", setup.options.prior_folder.empty() ? "no" : "yes"},
                {"device", c10::DeviceTypeName(setup.runtime.device.type(), /*lower_case=*/true)},
                {"compute type", c10::toString(setup.runtime.compute_type)}});
  require_same(*setup.ranks, facts);
  if (setup.sharded) {
    setup.sharded->connect();
  }
  return Trainer(task, data, folder, std::move(setup), start).run();
}

}  // namespace dalle
