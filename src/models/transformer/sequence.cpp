#include "models/transformer/sequence.h"

#include <c10/util/ScopeExit.h>

#include "ops/token_shift.h"

namespace dalle {

WholeSequence::WholeSequence(const TransformerOptions& options, const Shape& shape,
                             const AttentionFunction& attention, const ImageTokenModel* model)
    : options_(options),
      attention_(attention),
      model_(model),
      grid_(shape.grid),
      bucket_(shape.bucket),
      text_positions_(static_cast<int>(shape.kept_tokens) + 2) {
  for (const AttentionType type : options.attn_types) {
    masks_.try_emplace(type, options.pattern(type, text_positions_, grid_, shape.layout));
  }
}

Tensor WholeSequence::trimmed(const Tensor& tensor, int64_t dimension) const {
  if (text_positions_ > options_.text_seq_len) {
    return tensor;
  }
  return torch::cat({tensor.slice(dimension, 0, text_positions_ - 1),
                     tensor.slice(dimension, options_.text_seq_len)},
                    dimension);
}

Tensor WholeSequence::at_positions(const Tensor& table, int64_t count) const {
  return trimmed(table, 0).narrow(0, 0, count);
}

Tensor WholeSequence::shift(int /*branch*/, const Tensor& x) {
  return shift_tokens(x, text_positions_, grid_);
}

Tensor WholeSequence::attend(int layer, const Tensor& qkv) {
  return attention_ ? attention_(qkv, mask(layer)) : default_attention(qkv, mask(layer));
}

Tensor WholeSequence::attend_without(const KeyPadding& padding, int layer, const Tensor& qkv) {
  mask(layer).set_key_padding(&padding);
  const auto restore = c10::make_scope_exit([&] { mask(layer).set_key_padding(nullptr); });
  Tensor output = attend(layer, qkv);
  TORCH_CHECK(mask(layer).was_padding_read(),
              "this model has a key_padding_mask, which the attention function did not read. "
              "Use AttentionMask::dense_without_padding instead of dense.");
  return output;
}

}  // namespace dalle
