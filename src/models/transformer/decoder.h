#pragma once

#include "models/inference_weights.h"
#include "models/transformer/transformer.h"
#include "ops/cached_attention.h"

namespace dalle {

// The Transformer's TokenDecoder. A step runs the model's own blocks on [1, rows, dim].
class TransformerDecoder final : public TokenDecoder, private SequenceContext {
 public:
  TransformerDecoder(std::shared_ptr<const InferenceWeights> weights, Capacity capacity);

  Tensor read_prompts(const Tensor& text, const Tensor& slots) override;
  Tensor step(const Tensor& rows) override;

 private:
  bool decodes() const override { return true; }
  int bucket() const override { return bucket_; }
  std::optional<CellShift> cell_shift(int branch) const override;
  Tensor shift(int branch, const Tensor& x) override;
  Tensor attend(int layer, const Tensor& qkv) override;
  Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias) const override;

  std::shared_ptr<const InferenceWeights> weights_;
  Transformer& model_;
  int bucket_;
  Grid grid_;
  std::map<AttentionType, VisibleKeys> visible_keys_;
  std::optional<Rotation> rotation_;  // by cell
  // By layer, as CachedAttentionInput has them.
  std::vector<Tensor> text_caches_;
  std::vector<Tensor> image_caches_;
  Tensor padding_;
  Tensor pooled_text_;                   // by prompt
  std::vector<Tensor> shift_histories_;  // by branch
  Tensor rows_;                          // of the step under way
};

}  // namespace dalle
