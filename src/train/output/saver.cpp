#include "train/output/saver.h"

#include "checkpoint/models.h"
#include "core/log.h"
#include "train/loop/divergence.h"

namespace dalle {

Saver::Saver(Run run)
    : run_(std::move(run)), ranks_(*run_.setup.ranks), first_step_(run_.position.step) {
  ranks_.with_barrier([&] {
    if (ranks_.is_rank_zero()) {
      files_ = std::make_unique<RunFiles>(run_.folder, run_.data, run_.setup, first_step_);
    }
  });
  if (const std::optional<Checkpoint>& resumed = run_.setup.resumed) {
    const bool resumes = has_training_state(*resumed);
    earlier_options_ = resumes ? resumed->values("run") : OptionValues{};
    has_new_weights_ = resumes && earlier_options_ == run_.setup.stored_options;
  }
}

bool Saver::has_diverged(bool last) const {
  // New weights often jump about for this long, and there is nothing yet to lose.
  constexpr int64_t kUnsteadySteps = 20;
  const bool is_trial =
      last && has_new_weights_ && run_.position.step <= kUnsteadySteps && run_.monitor.is_finite();
  return run_.monitor.has_diverged() && !is_trial;
}

void Saver::write(Checkpoint checkpoint, bool last) {
  const RunSetup& setup = run_.setup;
  files_->save(std::move(checkpoint),
               {.step = run_.position.step,
                .has_diverged = has_diverged(last),
                .in_background = !last && !setup.sharded &&
                                 setup.options.scaling.saves_in_background(setup.runtime.device),
                .is_last = last});
}

void Saver::save(bool last) {
  has_put_off_ = run_.monitor.has_diverged() || run_.monitor.is_in_doubt();
  if (last || !run_.monitor.is_in_doubt()) {
    Checkpoint checkpoint = run_.state();
    run_.engine.on_rank_zero([&] { write(std::move(checkpoint), last); });
  }
}

void Saver::rescue() {
  // A GPU would wait for its queued collectives, and the last update may be among them.
  const bool needs_others = run_.setup.options.scaling.shard_optimizer || run_.setup.sharded ||
                            !run_.setup.runtime.device.is_cpu();
  if (!files_ || (ranks_.count() > 1 && needs_others) || std::exchange(has_rescued_, true)) {
    return;
  }
  try {
    run_.monitor.check_alone(run_.position.step);
    write(run_.state(), /*last=*/true);
    log::info(files_->checkpoints().what_is_safe());
  } catch (const std::exception& error) {
    log::warn(concat("step ", run_.position.step, " is not saved: ", error.what()));
  }
}

void Saver::stop_as_diverged() {
  const DivergenceMonitor& monitor = run_.monitor;
  const bool detected = monitor.has_diverged() || monitor.is_unrecoverable();
  const std::string problem = concat(
      "the run has diverged: ", detected ? monitor.description() : "a weight is not finite", ".");
  if (!files_) {
    throw std::runtime_error(problem);
  }
  files_->checkpoints().wait();
  throw std::runtime_error(
      concat(problem, " ",
             divergence_advice({.folder = run_.folder,
                                .setup = run_.setup,
                                .earlier_options = earlier_options_,
                                .first_step = first_step_,
                                .saved_step = files_->checkpoints().latest_step(),
                                .was_diverged_at_start = monitor.was_diverged_at_start(),
                                .is_finite = monitor.has_diverged() && monitor.is_finite()})));
}

}  // namespace dalle
