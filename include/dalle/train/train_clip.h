#pragma once

#include "dalle/models/clip/clip.h"
#include "dalle/train/captions.h"
#include "dalle/train/trainer.h"

namespace dalle {

struct TrainClipOptions {
  std::filesystem::path image_text_folder;
  std::filesystem::path clip_path;
  CaptionOptions captions;
  double random_resize_crop_lower_ratio = 0.75;
  ClipOptions model;
  TrainOptions training{
      .batch_size = 64,
      .schedule = {.learning_rate = 5e-4,
                   .lr_schedule = ScheduleShape::kCosine,
                   .warmup_steps = 100},
      .optimizer = {.clip_grad_norm = 1, .weight_decay = 0.1, .adam_beta2 = 0.98}};
  RuntimeOptions runtime;
  // Options that hold against a resumed run's even at their default values.
  std::set<std::string> given;

  void declare(OptionSet& options);
};

// `dalle train_clip`.
TrainResult train_clip(TrainClipOptions options);

}  // namespace dalle
