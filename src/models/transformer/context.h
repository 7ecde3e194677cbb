#pragma once

#include "models/transformer/padding.h"
#include "ops/attention_mask.h"
#include "ops/linear.h"
#include "ops/rotation.h"
#include "ops/token_shift.h"
#include "runtime/noise.h"

namespace dalle {

// How the positions given to the layers reach the other positions. Training looks within the
// input; decoding looks in a cache.
class SequenceContext {
 public:
  virtual ~SequenceContext() = default;

  // The rows of a table by position that belong to the `count` given positions.
  virtual Tensor at_positions(const Tensor& table, int64_t count) const {
    return table.narrow(0, 0, count);
  }
  // A linear layer. `bias` may be undefined.
  virtual Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    return fast_linear(x, weight, bias);
  }
  // qkv [batch, positions, 3, heads, head_dim] -> [batch, positions, heads, head_dim]
  virtual Tensor attend(int layer, const Tensor& qkv) = 0;
  // The same, for a model with a key_padding_mask.
  virtual Tensor attend_without(const KeyPadding& /*padding*/, int /*layer*/,
                                const Tensor& /*qkv*/) {
    throw std::logic_error("this model has a key_padding_mask: override attend_without");
  }
  // Token shift of [batch, positions, dim]. `branch` counts the sub-layers of all blocks.
  virtual Tensor shift(int branch, const Tensor& x) = 0;
  // The text's positions, if `shift` is shift_tokens with those, which a norm can then do as well.
  virtual std::optional<int64_t> shifted_text_positions() const { return std::nullopt; }
  // A decoder's `attend` also does QK-norm and the rotation, and hides the padding.
  virtual bool decodes() const { return false; }
  // And its norms do this instead of `shift`.
  virtual std::optional<CellShift> cell_shift(int /*branch*/) const { return std::nullopt; }
  // The aspect bucket of the cells.
  virtual int bucket() const { return 0; }
};

// What the blocks share in one run through the layers.
struct Pass {
  SequenceContext* context = nullptr;
  std::optional<Rotation> rotation;
  std::optional<PaddingMask> padding;
  std::optional<NoiseKey> noise;          // dropout acts only with this
  std::optional<KeyPadding> key_padding;  // instead of `padding`
  Tensor hidden_text;                     // as either has it
  Grid grid;
};

}  // namespace dalle
