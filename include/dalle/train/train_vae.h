#pragma once

#include "dalle/models/vae/discrete_vae.h"
#include "dalle/train/trainer.h"

namespace dalle {

struct TrainVaeOptions {
  std::filesystem::path image_folder;
  std::filesystem::path vae_path;
  double random_resize_crop_lower_ratio = 1;
  DiscreteVaeOptions model;
  VaeLossOptions loss;
  AnnealingOptions annealing;
  TrainOptions training{.batch_size = 8, .schedule = {.learning_rate = 1e-3}, .eval_every = 500};
  RuntimeOptions runtime;
  // Options that hold against a resumed run's even at their default values.
  std::set<std::string> given;

  void declare(OptionSet& options);
};

// The `train_vae` program.
TrainResult train_vae(TrainVaeOptions options);

}  // namespace dalle
