#pragma once

#include "models/inference_weights.h"

namespace dalle {

struct SamplingOptions {
  double temperature = 1;
  double top_k = 0.9;
  double top_p = 1;
  double cond_scale = 1;
  std::optional<int64_t> lookahead;  // unset, it adapts
  double cond_ramp = 0;

  void declare(OptionSet& options);
  // Refuses, before any model is loaded, what the options' ranges let through.
  void validate() const;

  bool is_guided() const { return cond_scale != 1; }
  // For the cell that follows this share of the picture.
  double cond_scale_at(double share) const;
  // How many candidates a draw keeps; 1 is greedy.
  int64_t kept_count(const ImageTokenModel& model) const;
  // Those that change a picture, as they would be typed.
  OptionValues values() const;
  // Takes a checkpoint's defaults for the options that are neither in `given` nor changed.
  void inherit(const OptionValues& defaults, const std::set<std::string>& given);
};

// From items such as "cond_scale=2". Any other name or value is an InputError.
OptionValues parse_sampling_defaults(const std::vector<std::string>& items);

// One draw from each row of logits, [prompts, images, candidates], filtered as the options say.
// Every prompt gets the same noise. Images go through ops/draw.h, where each has its own settings.
Tensor draw_token(const Tensor& logits, const ImageTokenModel& model,
                  const SamplingOptions& options, const NoiseKey& noise);
// The reference implementation, which sorts.
Tensor plain_draw_token(const Tensor& logits, const ImageTokenModel& model,
                        const SamplingOptions& options, const NoiseKey& noise);

}  // namespace dalle
