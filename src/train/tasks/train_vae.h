#pragma once

#include "models/vae/discrete_vae.h"
#include "models/vae/discriminator.h"
#include "models/vae/vqgan.h"
#include "train/loop/trainer.h"
#include "train/tasks/codebook_updater.h"

namespace dalle {

// The perceptual and adversarial losses.
struct PerceptualOptions {
  double lpips_weight = 0;
  fs::path lpips_path;
  double disc_weight = 0;
  int64_t disc_start = 10001;
  DiscriminatorShape discriminator;

  void declare(OptionSet& options);
};

struct TrainVaeOptions {
  fs::path image_folder;
  fs::path vae_path;
  double random_resize_crop_lower_ratio = 1;
  // The flag --model. All names but dvae and openai are a Vqgan, with new defaults for some
  // options.
  std::string model_name = "dvae";
  DiscreteVaeOptions model;  // a Vqgan takes its sizes and widths from here too
  VqganOptions vqgan;
  std::vector<int64_t> attn_resolutions{16};
  VaeLossOptions loss;
  CodebookOptions codebook;
  PerceptualOptions perceptual;
  AnnealingOptions annealing;
  TrainOptions training{.batch_size = 8, .schedule = {.learning_rate = 1e-3}, .eval_every = 500};
  RuntimeOptions runtime;
  // Options that hold against a resumed run's even at their default values.
  std::set<std::string> given;
  bool freeze_encoder = false;
  bool clamp_loss = false;

  void declare(OptionSet& options);
};

// The `train_vae` program.
TrainResult train_vae(TrainVaeOptions options);

// `model` is on its device. The data and the options must outlive the task.
// Without data, it cannot be evaluated.
std::unique_ptr<Task> make_vae_task(std::shared_ptr<TrainableTokenizer> model, TrainingData* data,
                                    const TrainVaeOptions& options,
                                    const std::optional<Checkpoint>& resumed);

}  // namespace dalle
