#include "train/loop/options.h"

#include "core/log.h"

namespace dalle {

void TrainOptions::declare(OptionSet& options) {
  constexpr int64_t kMaxSteps = 1'000'000'000'000;
  source.declare(options);
  options.begin_group("Data", Lifetime::kRun);
  options.add("shuffle_buffer", source.shuffle_buffer, {1, 1'000'000},
              "Shuffle buffer size in samples, for shards and Parquet files; up to 1 GB");
  options.add("picture_cache_mb", picture_cache_mb, {0, 1'000'000'000},
              "Cache per rank for decoded, resized pictures; 0 decodes them every time");
  options.begin_group("Training", Lifetime::kRun);
  options.add("batch_size", batch_size, {1, 1 << 20},
              "Global batch size of one forward pass, over all ranks");
  options.add("ga_steps", ga_steps, {1, 1 << 16},
              "Gradient accumulation: batches averaged per optimizer step");
  options.add("epochs", epochs, {1, 100'000'000},
              concat("Stop after this many epochs (default: ", kDefaultEpochs,
                     ", or no limit with --max_steps or --schedule_by_time)"));
  options.add("patience", patience, {0, 1'000'000},
              "Early stopping: evaluations without a better validation score; 0 disables it");
  options.add("allow_divergence", allow_divergence,
              "Keep training and saving even if the loss diverges");
  options.begin_group("Training", Lifetime::kFixed);
  options.add("val_fraction", val_fraction, {0, 0.5},
              "Fraction of the samples held out for validation");
  options.begin_group("Training", Lifetime::kInvocation);
  options.add("val_folder", val_folder, "Validation samples, instead of --val_fraction");
  options.add("val_captions", val_captions, "Caption table for --val_folder");
  options.add("synthetic_data", synthetic_data,
              "Train on synthetic shapes, to test a set-up without data");
  options.add("max_steps", max_steps, {1, kMaxSteps},
              "Stop at this step, counted from the run's start");
  options.add("max_time", max_time, {1, 1'000'000'000}, "Stop after this many seconds of training");
  options.add("num_workers", num_workers, {0, 256}, "Data loader worker threads");

  schedule.declare(options);
  optimizer.declare(options);
  options.add("ema_decay", ema_decay, {0, 0.999999},
              "Evaluate and save an EMA of the weights, with this decay; 0 disables it");

  options.begin_group("Fine-tuning", Lifetime::kInvocation);
  options.add("init_from", init_from, "Start a new run from the weights of any checkpoint");
  options.add("prior_folder", prior_folder,
              "Prior preservation: each batch is paired with a batch of these samples");
  options.add("prior_captions", prior_captions, "Caption table for --prior_folder");
  options.begin_group("Fine-tuning", Lifetime::kRun);
  options.add("prior_weight", prior_weight, {0, 1e3}, "Weight of the prior preservation loss");

  scaling.declare(options);

  options.begin_group("Output", Lifetime::kInvocation);
  options.add("output_dir", output_dir, "Folder for the checkpoint and logs/");
  options.add("resume", resume, "Resume the run in --output_dir, or start it if there is none");
  options.begin_group("Output", Lifetime::kRun);
  options.add("save_every_n_steps", save_every_n_steps, {1, kMaxSteps},
              "Steps between checkpoints; the last step is saved too");
  options.add("keep_n_checkpoints", keep_n_checkpoints, {0, 1'000'000},
              "Also keep this many of the latest checkpoints, in checkpoints/");
  options.add("log_every", log_every, {1, kMaxSteps}, "Steps between lines of metrics.jsonl");
  options.add("eval_every", eval_every, {0, kMaxSteps},
              "Steps between validations and previews (also run at the end); 0 is never");
  options.add("num_images_save", num_images_save, {0, 256}, "Pictures in a preview");
}

void declare_crop_option(OptionSet& options, double& least_area) {
  options.add(
      "random_resize_crop_lower_ratio", least_area, {0.01, 1},
      "Minimum area of a random crop, as a fraction of the largest one; 1 is a centre crop");
}

void TrainOptions::require_whole_batch(int64_t epoch_size) const {
  if (samples_per_step() > epoch_size) {
    throw InputError("--batch_size ", batch_size,
                     ga_steps > 1 ? concat(" x --ga_steps ", ga_steps) : "", " is larger than the ",
                     epoch_size, " training samples. Lower it, or add data.");
  }
}

void TrainOptions::fit_to_data(int64_t epoch_size) {
  require_whole_batch(epoch_size);
  const bool decays = schedule.lr_schedule != ScheduleShape::kConstant;
  if (!decays && schedule.schedule_steps) {
    log::warn("--schedule_steps has no effect without --lr_schedule cosine or linear");
  }
  if (schedule.schedule_by_time && (!max_time || schedule.schedule_steps)) {
    throw InputError(
        "--schedule_by_time needs --max_time, and no --schedule_steps. To count steps "
        "instead, give --schedule_by_time=false.");
  }
  if (decays && !schedule.schedule_steps && !schedule.schedule_by_time) {
    schedule.schedule_steps = epochs.value_or(kDefaultEpochs) * epoch_size / samples_per_step();
    log::info(concat("The schedule lasts ", *schedule.schedule_steps,
                     " steps; --schedule_steps sets that"));
  }
}

}  // namespace dalle
