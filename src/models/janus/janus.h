#pragma once

#include "models/image_token_model.h"
#include "models/janus/llama.h"

namespace dalle {

// The half of Janus-Pro (Chen et al. 2025) that draws: a Llama, with an MLP each for image tokens
// on the way in and on the way out. Its sequence is a chat prompt and then the image, with any
// padding after both, where the causal mask hides it. It is built without values for its weights.
//
// `text` comes from a JanusTokenizer, and may be narrower than text_length.
class Janus final : public ImageTokenModel, private Conditioner {
 public:
  static constexpr std::string_view kFamily = "janus";

  Janus(const JanusOptions& options, const TokenSpace& tokens);

  std::string family() const override { return std::string(kFamily); }
  OptionValues settings() const override { return stored_values(options_); }
  const TokenSpace& tokens() const override { return tokens_; }
  Sizes sizes() const override;
  torch::Device device() const override { return llama_->device(); }
  const Conditioner& conditioner() const override { return *this; }
  void set_attention(AttentionFunction attention) override { attention_ = std::move(attention); }
  Footprint footprint() const override;

  // Of the image alone.
  TransformerLoss loss(const Tensor& text, const Tensor& image_tokens,
                       const std::optional<NoiseKey>& noise = std::nullopt) override;
  TransformerLoss loss_keeping(int64_t kept_tokens, const Tensor& text, const Tensor& image_tokens,
                               const std::optional<NoiseKey>& noise) override;
  int64_t text_tokens_needed(const Tensor& text) const override;

  std::vector<std::vector<Tensor>> layer_matrices() const override { return llama_->matrices(); }
  std::vector<torch::nn::Linear> decoding_projections() const override;
  std::unique_ptr<TokenDecoder> decoder(std::shared_ptr<const InferenceWeights> weights,
                                        TokenDecoder::Capacity capacity) override;
  Tensor next_text_logits(const Tensor& text, int64_t length) override;

  // The stages of the model, for its decoder.
  const JanusOptions& options() const { return options_; }
  const Llama& llama() const { return *llama_; }
  Tensor embed_image(const Tensor& tokens, const LlamaPass& pass) const;
  Tensor image_logits(const Tensor& hidden, const LlamaPass& pass) const;
  // Causal, over a sequence whose prefix has so many positions.
  Tensor attend(const Tensor& qkv, int64_t prefix_length);
  AttentionPattern pattern(int64_t prefix_length) const;

 private:
  int64_t text_length() const override { return options_.text_seq_len; }
  Prefix prefix(const Tensor& text) const override;
  Tensor unconditional(const Tensor& text) const override;

  JanusOptions options_;
  TokenSpace tokens_;
  AttentionFunction attention_;
  std::map<int64_t, AttentionMask> masks_;  // by the prefix's length

  std::shared_ptr<Llama> llama_;
  Tensor code_embedding_;
  torch::nn::Linear aligner_input_{nullptr};
  torch::nn::Linear aligner_output_{nullptr};
  torch::nn::Linear head_input_{nullptr};
  torch::nn::Linear head_output_{nullptr};
};

}  // namespace dalle
