#pragma once

#include "dalle/models/vae/trainable_tokenizer.h"

namespace dalle {

// How a cell's features become a token.
enum class QuantiserKind : uint8_t {
  kNearest,          // the closest codebook row
  kLogits,           // the features are logits, and the largest wins
  kProjectedLogits,  // the same after one more projection
  kScalar,           // FSQ (Mentzer et al. 2023): each feature is rounded, with no codebook
};

struct QuantiserOptions {
  QuantiserKind kind = QuantiserKind::kNearest;
  int64_t num_tokens = 1024;
  int64_t emb_dim = 256;
  bool normalise_codes = false;     // for kNearest
  std::vector<int64_t> fsq_levels;  // for kScalar; their product is num_tokens
};

// Levels whose product is `num_tokens`: as few as can each be about 8 or less.
std::vector<int64_t> fsq_levels_for(int64_t num_tokens);

struct TrainingDraw {
  const VaeLossOptions& options;
  double temperature;
  NoiseKey noise;
};

// The terms that a quantiser lacks are undefined.
struct Quantised {
  torch::Tensor codes;  // with a gradient that reaches the features
  torch::Tensor loss;   // weighted
  torch::Tensor kl;
  torch::Tensor distance;
  CodeAssignments assignments;
};

// Features [..., feature_width] -> tokens [...] -> codes [..., code_width], in fp32.
class Quantiser {
 public:
  virtual ~Quantiser() = default;

  virtual int64_t feature_width() const = 0;
  virtual int64_t code_width() const = 0;
  virtual torch::Tensor tokens_of(const torch::Tensor& features) const = 0;
  virtual torch::Tensor codes_of(const torch::Tensor& tokens) const = 0;
  // Both at once, for training.
  virtual Quantised quantise(const torch::Tensor& features, const TrainingDraw& draw) const = 0;
  // As TrainableTokenizer's.
  virtual torch::Tensor nearest_codebook() const { return {}; }
};

// Its weights are registered with `owner`.
std::unique_ptr<Quantiser> make_quantiser(const QuantiserOptions& options,
                                          torch::nn::Module& owner);

// Finite scalar quantisation, which has no weights.
std::unique_ptr<Quantiser> make_scalar_quantiser(const QuantiserOptions& options);

}  // namespace dalle
