#pragma once

#include <map>

#include "models/vae/image_tokenizer.h"
#include "runtime/tensor.h"

namespace dalle {

// Finds the samples that copy a training picture or its mirror image: those whose nearest training
// picture is three times as near as their tenth nearest, at 32 x 32 pixels. Training pictures count
// as the tokenizer reconstructs them, since no sample can be nearer to one than that. Use it under
// NoGradGuard.
class CopyFinder {
 public:
  // All pixels are [pictures, channels, height, width], in [0, 1].
  explicit CopyFinder(const Tensor& samples);

  void add_training_pictures(const Tensor& pixels);
  // `tokenizer` is null if those pictures were reconstructions already.
  int64_t count_copies(ImageTokenizer* tokenizer) const;

 private:
  Tensor thumbnails_;  // [samples, values]
  // For each sample, by their distance. Only these few are ever reconstructed.
  std::vector<std::multimap<double, Tensor>> nearest_;
};

}  // namespace dalle
