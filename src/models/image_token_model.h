#pragma once

#include <torch/nn/modules/linear.h>

#include "core/options.h"
#include "models/aspect_buckets.h"
#include "models/conditioner.h"
#include "models/footprint.h"
#include "ops/attention.h"
#include "runtime/noise.h"

namespace dalle {

class InferenceWeights;
class Lora;

// What the two tokenizers decide about the model.
struct TokenSpace {
  int64_t text_tokens = 0;
  int64_t image_tokens = 0;
  Grid grid;
};

struct TransformerLoss {
  Tensor total;  // a weighted mean of the other two
  Tensor text;
  Tensor image;
};

// Predicts cells from KV caches. Sequences and prompts have slots there, which the caller assigns,
// so each sequence may have any prompt and be at any cell. Use it under NoGradGuard.
class TokenDecoder {
 public:
  struct Capacity {
    int64_t sequences = 1;
    int64_t prompts = 1;
    int bucket = 0;  // whose grid they all have

    bool operator==(const Capacity&) const = default;
  };

  virtual ~TokenDecoder() = default;

  // Puts `text`, [count, text_length], into these slots, [count]. Both are on the CPU. Returns the
  // logits of cell 0, [count, codes].
  virtual Tensor read_prompts(const Tensor& text, const Tensor& slots) = 0;
  // Takes a table of StepRow on the device, and returns the logits of the cell after each row's,
  // [rows, codes]. A sequence may go on from any of the cells of its last step, or start again at
  // cell 0. It reads nothing on the host, so a CUDA graph can replay it.
  virtual Tensor step(const Tensor& rows) = 0;
};

// The matrices of a model's layers, when a rank holds only a shard of each. The model's own tensors
// for them then have a shape and no values.
class ShardedMatrices {
 public:
  virtual ~ShardedMatrices() = default;

  virtual bool contains(const Tensor& weight) const = 0;
  // As fast_linear. It runs collectives, so a CUDA graph cannot replay it.
  virtual Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias) = 0;
};

// A model of image tokens given a caption: all that training, evaluation and sampling know of a
// model family. `text` is as for a Conditioner, and `image_tokens` is [batch, cells], or in any
// aspect bucket [batch, rows, columns].
class ImageTokenModel : public torch::nn::Module {
 public:
  struct Sizes {
    int64_t head_dim = 0;
    int64_t cache_width = 0;  // the keys and values of one position, in all layers
    int64_t logits = 0;       // text and image together, of which --top_k drops a share
  };

  // A checkpoint stores these two.
  virtual std::string family() const = 0;
  virtual OptionValues settings() const = 0;

  virtual const TokenSpace& tokens() const = 0;
  // By aspect bucket.
  virtual std::vector<Grid> grids() const { return {tokens().grid}; }
  int bucket_of(const Tensor& image_tokens) const;
  virtual Sizes sizes() const = 0;
  virtual torch::Device device() const = 0;
  virtual const Conditioner& conditioner() const = 0;
  // The default is our kernel on the CPU, and LibTorch's attention elsewhere.
  virtual void set_attention(AttentionFunction attention) = 0;
  // Activation checkpointing.
  void set_recomputation(bool recomputes) { recomputes_ = recomputes; }
  bool recomputes() const { return recomputes_; }
  // Of training all its weights.
  virtual Footprint footprint() const = 0;

  // Adapters are not among the model's parameters, but move with it. It may be null.
  void set_lora(std::shared_ptr<Lora> lora) { lora_ = std::move(lora); }
  const std::shared_ptr<Lora>& lora() const { return lora_; }
  using Module::to;
  void to(torch::Device device, bool non_blocking = false) override;
  // By layer, the weights that are used only through `project`, in their order of use.
  virtual std::vector<std::vector<Tensor>> layer_matrices() const { return {}; }
  // It may be null.
  void set_sharded(std::shared_ptr<ShardedMatrices> sharded) { sharded_ = std::move(sharded); }
  const std::shared_ptr<ShardedMatrices>& sharded() const { return sharded_; }
  bool is_sharded(const Tensor& weight) const { return sharded_ && sharded_->contains(weight); }
  // One of its linear layers, with the adapters. `bias` may be undefined.
  Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias) const;

  // `text` may be on the CPU, where its padding can be read without waiting for a GPU. Dropout acts
  // only with `noise`.
  virtual TransformerLoss loss(const Tensor& text, const Tensor& image_tokens,
                               const std::optional<NoiseKey>& noise = std::nullopt) = 0;
  // The same, with shapes that depend only on `kept_tokens`, so that a CUDA graph can replay it.
  // That is at least text_tokens_needed(text), and below the text's length.
  virtual TransformerLoss loss_keeping(int64_t kept_tokens, const Tensor& text,
                                       const Tensor& image_tokens,
                                       const std::optional<NoiseKey>& noise) = 0;
  // How many text tokens before the last the loss must keep. It may read `text`.
  virtual int64_t text_tokens_needed(const Tensor& text) const = 0;

  // The linear layers that an image position passes through.
  virtual std::vector<torch::nn::Linear> decoding_projections() const = 0;
  // `weights` are this model's.
  virtual std::unique_ptr<TokenDecoder> decoder(std::shared_ptr<const InferenceWeights> weights,
                                                TokenDecoder::Capacity capacity) = 0;
  // For --gentxt: the logits of the text token after the first `length`, [batch, 1, ids].
  virtual Tensor next_text_logits(const Tensor& text, int64_t length) = 0;

 private:
  bool recomputes_ = false;
  std::shared_ptr<Lora> lora_;
  std::shared_ptr<ShardedMatrices> sharded_;
};

}  // namespace dalle
