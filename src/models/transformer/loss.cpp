#include "models/transformer/transformer.h"
#include "ops/head_loss.h"
#include "runtime/tensor.h"

namespace dalle {

int64_t Transformer::text_tokens_needed(const Tensor& text) const {
  bool trims = options_.skip_padding;
  for (int64_t layer = 0; layer < options_.depth; ++layer) {
    trims = trims && !pattern_kind(options_.attention_type(layer)).depends_on_text_length;
  }
  return trims ? text_tokens_to_keep(text) : options_.text_seq_len - 1;
}

TransformerLoss Transformer::loss(const Tensor& text, const Tensor& image_tokens,
                                  const std::optional<NoiseKey>& noise) {
  if (image_tokens.is_cpu() && image_tokens.numel() > 0) {
    const auto [least, most] = image_tokens.aminmax();
    TORCH_CHECK(least.item<int64_t>() >= 0 && most.item<int64_t>() < tokens_.image_tokens,
                "transformer: expected image tokens below ", tokens_.image_tokens);
  }
  const int64_t kept = text_tokens_needed(text);
  Tensor rows;
  if (options_.skip_padding) {
    rows = to_device(
        (~hidden_text_positions(text)).slice(1, 0, kept + 1).flatten().nonzero().squeeze(1),
        device());
  }
  return loss_of(kept, to_device(text, device()), rows, image_tokens, noise);
}

TransformerLoss Transformer::loss_keeping(int64_t kept_tokens, const Tensor& text,
                                          const Tensor& image_tokens,
                                          const std::optional<NoiseKey>& noise) {
  return loss_of(kept_tokens, to_device(text, device()), {}, image_tokens, noise);
}

// A text encoder's features show the words that follow, so there is nothing to predict from them.
Tensor Transformer::text_loss_of(const Tensor& hidden, const Tensor& text,
                                 const Tensor& text_rows) const {
  if (!text_embedding_) {
    return torch::zeros({}, device());
  }
  const int64_t positions = hidden.size(1);
  HeadLossInput words{
      .hidden = hidden.flatten(0, 1),
      .weight = text_head_->weight,
      .bias = text_head_->bias,
      .targets = text_embedding_->with_padding_ids(text).slice(1, 0, positions).flatten()};
  if (text_rows.defined()) {
    words.hidden = words.hidden.index_select(0, text_rows);
    words.targets = words.targets.index_select(0, text_rows);
  } else if (options_.skip_padding) {
    words.targets =
        words.targets.masked_fill(hidden_text_positions(text).slice(1, 0, positions).flatten(), -1);
  }
  return head_loss_over(words, text.numel());
}

TransformerLoss Transformer::loss_of(int64_t kept_tokens, const Tensor& text,
                                     const Tensor& text_rows, const Tensor& image_tokens,
                                     const std::optional<NoiseKey>& noise) {
  const int bucket = bucket_of(image_tokens);
  const std::vector<Tensor> states =
      run_sequence(sequence(kept_tokens, bucket), text, image_tokens.flatten(1), noise)
          .split_with_sizes({kept_tokens + 1, grids_[bucket].cells()}, 1);
  const Tensor text_loss = text_loss_of(states[0], text, text_rows);
  const Tensor image_loss = head_loss_over({.hidden = states[1].flatten(0, 1),
                                            .weight = image_head_->weight,
                                            .bias = image_head_->bias,
                                            .targets = image_tokens.flatten()},
                                           image_tokens.numel());
  const double weight = options_.loss_img_weight;
  return {.total = text_embedding_ ? (text_loss + weight * image_loss) / (weight + 1) : image_loss,
          .text = text_loss,
          .image = image_loss};
}

}  // namespace dalle
