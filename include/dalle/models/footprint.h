#pragma once

#include "dalle/models/clip/clip.h"
#include "dalle/models/transformer/options.h"
#include "dalle/models/vae/discrete_vae.h"
#include "dalle/models/vae/discriminator.h"
#include "dalle/models/vae/vqgan.h"

// What training a model takes, worked out from its options without building it.
namespace dalle {

// Sizes count values, not bytes.
struct Footprint {
  double parameters = 0;  // that are trained
  double frozen = 0;
  double scratch = 0;  // that a pass needs whatever its batch
  // For one sample:
  double flops = 0;     // of the products, forward and backward, two to a multiply-add
  double kept = 0;      // until the backward pass
  double working = 0;   // the most that one stage needs beside those
  double encoding = 0;  // before the pass, by an image tokenizer

  // A piece of a model that recomputation treats as one.
  struct Stage {
    double parameters = 0;
    double multiply_adds = 0;  // forward
    double input = 0;
    double saved = 0;      // for its backward pass, its input included
    double gradients = 0;  // of its activations, the most at one time
  };

  void add(const Stage& stage, bool recomputes = false);
  // A model that is trained beside this one.
  Footprint& operator+=(const Footprint& other);
};

// Of the matrix products for one sample, forward and backward.
struct TrainingFlops {
  double projections = 0;
  double attention = 0;  // over the pairs that each pattern allows
  double head = 0;

  double total() const { return projections + attention + head; }
};

// Sparse layers use `layout`.
TrainingFlops count_training_flops(const TransformerOptions& options, const TokenSpace& tokens,
                                   const BlockLayout& layout, bool recomputes = false);

// With --skip_padding it is that of the longest captions.
Footprint footprint_of(const TransformerOptions& options, const TokenSpace& tokens,
                       bool recomputes);
// `text_ids` is from Clip::count_ids.
Footprint footprint_of(const ClipOptions& options, int64_t text_ids, bool recomputes);
Footprint footprint_of(const DiscreteVaeOptions& options, const VaeLossOptions& loss);
Footprint footprint_of(const VqganOptions& options, const VaeLossOptions& loss);
Footprint footprint_of(const DiscriminatorShape& shape, const ImageGeometry& pictures);
Footprint lpips_footprint(int64_t image_size);

// Of the parameters of a model that is built.
int64_t count_values(const torch::nn::Module& model);

}  // namespace dalle
