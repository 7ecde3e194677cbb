#pragma once

#include "dalle/models/vae/discrete_vae.h"
#include "dalle/models/vae/discriminator.h"
#include "dalle/models/vae/vqgan.h"
#include "dalle/train/codebook_updater.h"
#include "dalle/train/trainer.h"

namespace dalle {

// The losses that judge how a reconstruction looks.
struct PerceptualOptions {
  double lpips_weight = 0;
  std::filesystem::path lpips_path;
  double disc_weight = 0;
  int64_t disc_start = 10001;
  DiscriminatorShape discriminator;

  void declare(OptionSet& options);
};

struct TrainVaeOptions {
  std::filesystem::path image_folder;
  std::filesystem::path vae_path;
  double random_resize_crop_lower_ratio = 1;
  // The flag --model. A name other than dvae is a Vqgan, and new defaults for some other options.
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

  void declare(OptionSet& options);
};

// Of the tokenizer that a new run would train, without building it.
ImageGeometry planned_geometry(TrainVaeOptions options);

// The `train_vae` program.
TrainResult train_vae(TrainVaeOptions options);

}  // namespace dalle
