#pragma once

#include "models/pipeline.h"
#include "models/transformer/options.h"
#include "models/vae/image_tokenizer.h"
#include "ops/attention_choice.h"
#include "sample/sampling_options.h"
#include "train/loop/trainer.h"
#include "train/tasks/captions.h"
#include "train/tasks/fine_tuning.h"

namespace dalle {

struct TrainDalleOptions {
  fs::path image_text_folder;
  fs::path vae_path;
  fs::path dalle_path;
  bool taming = false;
  fs::path vqgan_model_path;
  fs::path vqgan_config_path;
  std::optional<int64_t> image_size;
  CaptionOptions captions;
  double random_resize_crop_lower_ratio = 0.75;
  bool no_token_cache = false;
  double null_cond_prob = 0;
  double bpe_dropout = 0;
  TransformerOptions model;
  TrainOptions training{.optimizer = {.clip_grad_norm = 0.5}};
  std::string dalle_output_file_name = "dalle";
  bool flops_profiler = false;
  RuntimeOptions runtime;
  AttentionRequest attention = AttentionRequest::kAuto;
  // Options that hold against a resumed run's even at their default values.
  std::set<std::string> given;
  EncodingPrecision vae_precision = EncodingPrecision::kFloat32;
  std::string preview_prompts;  // separated by |
  std::vector<std::string> sampling_defaults;
  FineTuningOptions fine_tuning;
  fs::path text_encoder;
  int64_t image_width = 0;
  bool random_flip = false;
  double word_dropout = 0;
  bool codebook_init = false;

  void declare(OptionSet& options);
  SamplingOptions preview_sampling() const;
  // Takes the sampling defaults from its `generate:` section, unless they are in `given`.
  void read_other_sections(const std::vector<fs::path>& configs);
};

// The `train_dalle` program.
TrainResult train_dalle(TrainDalleOptions options);

// The data and the options must outlive it.
// Without data, it cannot be evaluated.
std::unique_ptr<Task> make_dalle_task(Pipeline model, TrainingData* data,
                                      const TrainDalleOptions& options);

}  // namespace dalle
