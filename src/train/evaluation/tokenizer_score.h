#pragma once

#include <torch/utils.h>

#include "core/log.h"
#include "data/data_set.h"
#include "data/loader.h"
#include "data/pixels.h"
#include "image/transform.h"
#include "models/vae/image_tokenizer.h"
#include "models/vae/lpips.h"
#include "train/evaluation/metrics.h"

namespace dalle {

// The mean SSIM (Wang et al. 2004) of each pair of pictures, [batch]: each channel on its own,
// under a Gaussian window of 11 pixels, or of the pictures' side if that is less.
Tensor structural_similarity(const Tensor& pixels, const Tensor& others);

// The quality of hard reconstructions: each cell's token, as the transformer will see it.
class TokenizerScore {
 public:
  // `lpips` may be null.
  TokenizerScore(int64_t codebook_size, const Lpips* lpips);

  void add(const Tensor& pixels, const Tensor& tokens, const Tensor& decoded);

  // Empty before any picture.
  Metrics metrics() const;
  // In plain words, if the codebook has collapsed or the reconstructions show nothing.
  std::optional<std::string> warning() const;

 private:
  double perplexity() const;
  std::optional<std::string> collapse_warning() const;

  const Lpips* lpips_;
  double pictures_ = 0;
  // Sums over the pictures.
  double squared_error_ = 0;
  double similarity_ = 0;
  double perceptual_distance_ = 0;
  Tensor code_counts_;
  Tensor pixel_sums_;  // [channels, height, width]
  double squared_pixels_ = 0;
};

// Before work is built on a tokenizer: warns if it has collapsed, or shows nothing of a few of
// these pictures. Its tokens would be easy to predict, so no loss would tell.
inline void warn_if_tokenizer_is_poor(ImageTokenizer& tokenizer, const DataSet& pictures, Fit fit,
                                      torch::Device device) {
  constexpr int64_t kPictures = 16;
  const torch::NoGradGuard no_grad;
  const ImageGeometry geometry = tokenizer.geometry();
  SkipLog unreported({.most_warnings = -1});
  Loader loader(pictures, {.shuffle_seed = 0},
                {.image_size = geometry.image_size,
                 .channels = geometry.channels,
                 .fit = fit,
                 .image_width = geometry.image_width},
                unreported);
  TokenizerScore score(geometry.codebook_size, /*lpips=*/nullptr);
  std::optional<Batch> batch;
  for (int64_t count = 0; count < std::min(kPictures, pictures.size()) && (batch = loader.next());
       ++count) {
    const Tensor pixels = to_pixels(batch->images, device);
    const Tensor tokens = tokenizer.encode(pixels);
    score.add(pixels, tokens, tokenizer.decode(tokens));
  }
  if (const std::optional<std::string> warning = score.warning()) {
    log::warn(*warning);
  }
}

}  // namespace dalle
