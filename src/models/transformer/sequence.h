#pragma once

#include "models/image_token_model.h"
#include "models/transformer/context.h"
#include "models/transformer/options.h"
#include "ops/attention.h"

namespace dalle {

// The context of positions that start the sequence and look only at each other, as in training.
// Its text is the start token, the first `kept_tokens` tokens, and the last text token.
class WholeSequence final : public SequenceContext {
 public:
  struct Shape {
    Grid grid;
    int64_t kept_tokens = 0;
    BlockLayout layout;
    int bucket = 0;
  };

  // All but the shape must outlive it. An empty function means the default. `model` has any LoRA.
  WholeSequence(const TransformerOptions& options, const Shape& shape,
                const AttentionFunction& attention, const ImageTokenModel* model = nullptr);

  // Layers of one type share one.
  AttentionMask& mask(int layer) { return masks_.at(options_.attention_type(layer)); }
  // Drops the other text positions along a dimension that counts all positions.
  Tensor trimmed(const Tensor& tensor, int64_t dimension) const;

  Tensor at_positions(const Tensor& table, int64_t count) const override;
  Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias) const override {
    return model_ == nullptr ? fast_linear(x, weight, bias) : model_->project(x, weight, bias);
  }
  Tensor attend(int layer, const Tensor& qkv) override;
  Tensor attend_without(const KeyPadding& padding, int layer, const Tensor& qkv) override;
  Tensor shift(int branch, const Tensor& x) override;
  std::optional<int64_t> shifted_text_positions() const override { return text_positions_; }
  int bucket() const override { return bucket_; }

 private:
  const TransformerOptions& options_;
  const AttentionFunction& attention_;
  const ImageTokenModel* model_;
  Grid grid_;
  int bucket_;
  int text_positions_;
  std::map<AttentionType, AttentionMask> masks_;
};

}  // namespace dalle
