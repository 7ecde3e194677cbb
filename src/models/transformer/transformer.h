#pragma once

#include "models/transformer/block.h"
#include "models/transformer/embeddings.h"
#include "models/transformer/encoded_text.h"
#include "models/transformer/sequence.h"

namespace dalle {

// DALL-E's decoder-only transformer, with DALLE-pytorch's arithmetic: embeddings, blocks, a norm,
// and a head each for text and image. Its input is a start token, text_seq_len text tokens, and
// every image token but the last.
class Transformer : public ImageTokenModel {
 public:
  static constexpr std::string_view kFamily = "dalle";
  // The most positions, text and image together.
  static constexpr int64_t kMaxPositions = 32768;

  // Sparse layers use `layout`, which must then cover every position.
  Transformer(const TransformerOptions& options, const TokenSpace& tokens, BlockLayout layout = {});
  Transformer(const Transformer&) = delete;
  Transformer& operator=(const Transformer&) = delete;
  ~Transformer() override = default;

  std::string family() const override { return std::string(kFamily); }
  OptionValues settings() const override { return stored_values(options_); }
  const TokenSpace& tokens() const override { return tokens_; }
  std::vector<Grid> grids() const override { return grids_; }
  Sizes sizes() const override;
  torch::Device device() const override { return final_norm_->weight.device(); }
  const Conditioner& conditioner() const override;
  void set_attention(AttentionFunction attention) override { attention_ = std::move(attention); }
  Footprint footprint() const override;
  using ImageTokenModel::to;
  void to(torch::Device device, bool non_blocking = false) override;

  // (text + loss_img_weight * image) / (loss_img_weight + 1). With --skip_padding, the padding's
  // share of the text loss is 0.
  TransformerLoss loss(const Tensor& text, const Tensor& image_tokens,
                       const std::optional<NoiseKey>& noise = std::nullopt) override;
  TransformerLoss loss_keeping(int64_t kept_tokens, const Tensor& text, const Tensor& image_tokens,
                               const std::optional<NoiseKey>& noise) override;
  int64_t text_tokens_needed(const Tensor& text) const override;

  std::vector<std::vector<Tensor>> layer_matrices() const override;
  std::vector<torch::nn::Linear> decoding_projections() const override;
  std::unique_ptr<TokenDecoder> decoder(std::shared_ptr<const InferenceWeights> weights,
                                        TokenDecoder::Capacity capacity) override;
  Tensor next_text_logits(const Tensor& text, int64_t length) override;

  const TransformerOptions& options() const { return options_; }
  const BlockLayout& sparse_layout() const { return layout_; }
  // Replaces the table of a rotary model: [text_seq_len + 1 + cells, pairs].
  void set_rotary_angles(const Tensor& angles);
  const Tensor& rotary_table() const { return rotary_angles_; }
  // The same range of angles, over another bucket's grid.
  Tensor rotary_table(int bucket) const;
  // The context of positions that start the sequence, with all its text.
  WholeSequence& whole() { return sequence(options_.text_seq_len - 1); }
  // The same, with only so many text tokens before the last.
  WholeSequence& sequence(int64_t kept_tokens, int bucket = 0);
  AttentionMask& mask(int layer) { return whole().mask(layer); }

  // [batch, text_seq_len + cells, dim]. Position t < text_seq_len predicts text token t, and
  // position text_seq_len + j predicts image token j.
  Tensor forward(const Tensor& text, const Tensor& image_tokens,
                 const std::optional<NoiseKey>& noise = std::nullopt) {
    return run_sequence(whole(), text, image_tokens, noise);
  }

  // The stages of that, which a decoder runs on a few positions at a time.
  Tensor embed_text(const Tensor& text) const { return conditioner().prefix(text).embeddings; }
  Tensor embed_image(const Tensor& tokens) const { return image_embedding_.forward(tokens); }
  Tensor embed_cell(const Tensor& tokens, const Tensor& cell) const {
    return image_embedding_.forward(tokens, cell);
  }
  // With --pooled_text, what each cell's embedding gains: [batch, dim].
  Tensor pool_text(const Tensor& text, const Tensor& prefix) const;
  // Every block, and the final norm. The model and the context must outlive the backward pass.
  // `hidden` is the prefix's padding, if `x` has any.
  Tensor run_layers(Tensor x, SequenceContext& context,
                    const std::optional<NoiseKey>& noise = std::nullopt, const Tensor& hidden = {});
  Tensor text_logits(const Tensor& hidden) { return text_head_(hidden); }
  Tensor image_logits(const Tensor& hidden) { return image_head_(hidden); }
  Tensor image_logits(const Tensor& hidden, const SequenceContext& context) const {
    return context.project(hidden, image_head_->weight, image_head_->bias);
  }

 private:
  // `text_rows`, if it is defined, lists the kept text positions that have a loss.
  TransformerLoss loss_of(int64_t kept_tokens, const Tensor& text, const Tensor& text_rows,
                          const Tensor& image_tokens, const std::optional<NoiseKey>& noise);
  Tensor text_loss_of(const Tensor& hidden, const Tensor& text, const Tensor& text_rows) const;
  void add_heads();
  // As `forward`, for the positions that the sequence keeps.
  Tensor run_sequence(WholeSequence& positions, const Tensor& text, const Tensor& image_tokens,
                      const std::optional<NoiseKey>& noise);
  // These two return the stream and its final norm.
  NormedStream run_blocks(const Tensor& x, const Pass& pass) const;
  NormedStream run_recomputing(Tensor x, const Pass& pass) const;
  std::vector<Tensor> trained_weights(const Residual& half) const;

  TransformerOptions options_;
  TokenSpace tokens_;
  std::vector<Grid> grids_;
  BlockLayout layout_;
  AttentionFunction attention_;
  std::map<std::pair<int64_t, int>, WholeSequence> sequences_;  // by text tokens kept, and bucket

  // One of these two.
  std::optional<TextEmbedding> text_embedding_;
  std::optional<EncodedText> encoded_text_;
  ImageEmbedding image_embedding_;
  Tensor rotary_angles_;
  std::vector<std::shared_ptr<Block>> blocks_;
  std::shared_ptr<Norm> final_norm_;
  torch::nn::Linear text_head_{nullptr};
  torch::nn::Linear image_head_{nullptr};
  torch::nn::Linear text_pool_{nullptr};
};

// Text and image together. An InputError past Transformer::kMaxPositions.
int count_positions(const TransformerOptions& options, const TokenSpace& tokens);

// With weights, and a layout for any sparse layers, that depend only on `seed`.
std::shared_ptr<Transformer> make_transformer(const TransformerOptions& options,
                                              const TokenSpace& tokens, uint64_t seed);

}  // namespace dalle
