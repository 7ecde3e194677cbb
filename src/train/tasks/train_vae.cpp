#include "train/tasks/train_vae.h"

#include <torch/utils.h>

#include "checkpoint/import/import.h"
#include "checkpoint/models.h"
#include "core/log.h"
#include "core/progress.h"
#include "train/loop/position.h"
#include "train/loop/run_start.h"
#include "train/tasks/vae_models.h"

namespace dalle {
namespace {

// DALLE-pytorch's decay never ends, so a long run slows to a halt.
void warn_if_the_rate_vanishes(const TrainVaeOptions& options, int64_t last_step) {
  constexpr double kMinFactor = 1e-3;
  constexpr double kGoodFactor = 0.1;
  const AnnealingOptions& annealing = options.annealing;
  if (annealing.rate_factor_at(last_step - 1) >= kMinFactor) {
    return;
  }
  const bool is_endless = last_step == Progress::kEndless;
  const double step = 100 * std::log(kMinFactor) / std::log(annealing.lr_decay_rate);
  log::warn(
      concat("--lr_decay_rate ", annealing.lr_decay_rate,
             " leaves under a thousandth of the learning rate from about step ",
             std::lround(step) + 1, ", and the model then stops learning. Give --lr_decay_rate ",
             is_endless ? 1 : std::pow(kGoodFactor, 100 / static_cast<double>(last_step)), "."));
}

void check_frozen_encoder(const TrainVaeOptions& options, const std::optional<Checkpoint>& start) {
  if (options.freeze_encoder && !start) {
    throw InputError("--freeze_encoder tunes a trained tokenizer: name it with --init_from");
  }
  if (options.freeze_encoder && options.training.scaling.activation_checkpointing) {
    log::warn("--activation_checkpointing has no effect with --freeze_encoder");
  }
  if (start && has_training_state(*start) &&
      options.freeze_encoder != (start->values("run")["freeze_encoder"] == "true")) {
    throw InputError("--freeze_encoder cannot change within a run. Start one with --init_from ",
                     start->path(), " and another --output_dir.");
  }
}

void prepare(TrainVaeOptions& options, RunStart& run) {
  std::optional<Checkpoint>& resumed = run.open_folder(CheckpointKind::kVae, options.vae_path);
  settle_model_options(options, resumed);
  check_frozen_encoder(options, resumed);
  if (options.clamp_loss && options.vqgan.logit_laplace && !options.freeze_encoder) {
    throw InputError(
        "--clamp_loss replaces the pixel loss, and so does --logit_laplace. Keep one.");
  }
  const Runtime& runtime = run.open_device();
  if (!run.goes_ahead(training_footprint(options), settled_geometry(options))) {
    return;
  }
  TrainingData& data = *run.open_data(options.image_folder, /*captioned=*/false);
  data.require_pictures();
  options.training.fit_to_data(data.training().size());
  const int64_t last_step =
      Position{.epoch_size = data.training().size()}.last_step(options.training);
  warn_if_the_rate_vanishes(options, last_step);
  if (options.perceptual.disc_weight > 0 && last_step <= options.perceptual.disc_start) {
    log::warn(concat("the run ends before --disc_start ", options.perceptual.disc_start,
                     ", so the adversarial loss will never act"));
  }

  torch::manual_seed(derive_seed(run.seed(), "vae weights"));
  const auto model =
      resumed ? std::dynamic_pointer_cast<TrainableTokenizer>(load_image_tokenizer(*resumed))
              : make_trainable_tokenizer(options);
  model->to(runtime.device);
  run.set_task(make_vae_task(model, &data, options, resumed), stored_values(options));
}

}  // namespace

void PerceptualOptions::declare(OptionSet& options) {
  const char* const group = "Adversarial and perceptual losses";
  options.begin_group(group, Lifetime::kRun);
  options.add("lpips_weight", lpips_weight, {0, 1e3}, "Weight of LPIPS; 1 for the *gan models");
  options.add("disc_weight", disc_weight, {0, 1e3},
              "Multiplies the adaptive weight of the adversarial loss; 0.8 for the *gan models");
  options.add("disc_start", disc_start, {0, 1'000'000'000'000}, "First step of the GAN loss");
  discriminator.declare(options);
  options.begin_group(group, Lifetime::kInvocation);
  declare_lpips_path(options, lpips_path);
}

void TrainVaeOptions::declare(OptionSet& options) {
  options.begin_group("Data", Lifetime::kInvocation);
  options.add("image_folder", image_folder,
              "A folder, zip, table, list, Parquet, shards or hf://datasets/... (required)");
  options.add("vae_path", vae_path, "An image tokenizer to resume from, ours or another project's");
  options.begin_group("Data", Lifetime::kRun);
  declare_crop_option(options, random_resize_crop_lower_ratio);
  options.begin_group("Fine-tuning", Lifetime::kRun);
  options.add("freeze_encoder", freeze_encoder,
              "Train only the decoder of --init_from, so that no picture's tokens change");
  options.begin_group("Model", Lifetime::kFixed);
  declare_model_name(options, model_name);
  model.declare(options);
  options.begin_group("Models other than dvae", Lifetime::kFixed);
  vqgan.declare_flags(options);
  options.add("attn_resolutions", attn_resolutions, {0, 4096},
              "Heights at which the taming network has attention; 0 is none");
  loss.declare(options);
  options.add("clamp_loss", clamp_loss,
              "No loss for overshooting a channel that is 0 or 255; gives clean flat backgrounds");
  codebook.declare(options);
  perceptual.declare(options);
  annealing.declare(options);
  training.declare(options);
  runtime.declare(options);
}

TrainResult train_vae(TrainVaeOptions options) {
  declared(options).validate();
  if (options.image_folder.empty() && options.training.needs_data()) {
    throw InputError("--image_folder is required: the folder of pictures to train on");
  }
  return RunStart::prepare_and_train(options.training, options.runtime,
                                     [&](RunStart& run) { prepare(options, run); });
}

}  // namespace dalle
