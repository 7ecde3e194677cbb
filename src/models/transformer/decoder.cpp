#include "models/transformer/decoder.h"

#include "runtime/autocast.h"

namespace dalle {
namespace {

// Runs the text as training does, and shows `keep` each layer's queries, keys and values.
class PromptReader final : public SequenceContext {
 public:
  using Keep = std::function<void(int layer, const Tensor& qkv)>;

  PromptReader(WholeSequence& sequence, Keep keep) : sequence_(sequence), keep_(std::move(keep)) {}

  Tensor at_positions(const Tensor& table, int64_t count) const override {
    return sequence_.at_positions(table, count);
  }
  Tensor project(const Tensor& x, const Tensor& weight, const Tensor& bias) const override {
    return sequence_.project(x, weight, bias);
  }
  Tensor shift(int branch, const Tensor& x) override { return sequence_.shift(branch, x); }
  std::optional<int64_t> shifted_text_positions() const override {
    return sequence_.shifted_text_positions();
  }
  Tensor attend(int layer, const Tensor& qkv) override {
    keep_(layer, qkv);
    return sequence_.attend(layer, qkv);
  }
  Tensor attend_without(const KeyPadding& padding, int layer, const Tensor& qkv) override {
    keep_(layer, qkv);
    return sequence_.attend_without(padding, layer, qkv);
  }

 private:
  WholeSequence& sequence_;
  Keep keep_;
};

}  // namespace

TransformerDecoder::TransformerDecoder(std::shared_ptr<const InferenceWeights> weights,
                                       Capacity capacity)
    : weights_(std::move(weights)),
      model_(dynamic_cast<Transformer&>(weights_->model())),
      bucket_(capacity.bucket),
      grid_(model_.grids().at(bucket_)) {
  const TransformerOptions& options = model_.options();
  const int64_t text = options.text_seq_len + 1;
  const auto stored = torch::dtype(weights_->type()).device(model_.device());
  for (int layer = 0; layer < options.depth; ++layer) {
    visible_keys_.try_emplace(options.attention_type(layer),
                              model_.sequence(text - 2, bucket_).mask(layer).pattern(),
                              model_.device());
    text_caches_.push_back(
        torch::empty({2, capacity.prompts, options.heads, text, options.dim_head}, stored));
    image_caches_.push_back(torch::empty(
        {2, capacity.sequences, options.heads, grid_.cells(), options.dim_head}, stored));
  }
  for (int branch = 0; options.shift_tokens && branch < 2 * options.depth; ++branch) {
    shift_histories_.push_back(make_shift_history(capacity.sequences, grid_, options.dim, stored));
  }
  if (options.skip_padding) {
    padding_ = torch::zeros({capacity.prompts, text}, stored.dtype(torch::kBool));
  }
  if (options.pooled_text) {
    pooled_text_ = torch::zeros({capacity.prompts, options.dim}, stored);
  }
  if (options.rotary_emb) {
    rotation_.emplace(model_.rotary_table(bucket_).slice(0, text), options.dim_head);
  }
}

Tensor TransformerDecoder::read_prompts(const Tensor& text, const Tensor& slots) {
  using torch::indexing::Slice;
  WholeSequence& sequence = model_.sequence(model_.text_tokens_needed(text));
  const Tensor ids = to_device(text, model_.device());
  const auto [prefix, padding] = model_.conditioner().prefix(ids);
  const Tensor places = to_device(slots, model_.device());
  const Tensor positions = sequence.trimmed(torch::arange(prefix.size(1), places.options()), 0);
  if (padding.defined()) {
    padding_.index_copy_(0, places, padding);
  }
  if (pooled_text_.defined()) {
    pooled_text_.index_copy_(0, places, model_.pool_text(ids, prefix).to(weights_->type()));
  }
  PromptReader reader(sequence, [&](int layer, const Tensor& qkv) {
    text_caches_[layer].index_put_({Slice(), places.unsqueeze(1), Slice(), positions},
                                   qkv.narrow(2, 1, 2).to(weights_->type()));
  });
  const Tensor hidden =
      model_.run_layers(sequence.trimmed(prefix, 1), reader, std::nullopt,
                        padding.defined() ? sequence.trimmed(padding, 1) : padding);
  return model_.image_logits(hidden.select(1, -1));
}

Tensor TransformerDecoder::step(const Tensor& rows) {
  const torch::ScalarType type = weights_->type();
  const AutocastScope precision(model_.device(), type == torch::kDouble ? torch::kFloat : type);
  rows_ = rows;
  Tensor x = model_.embed_cell(rows.select(1, StepRow::kToken).unsqueeze(0),
                               rows.select(1, StepRow::kCell));
  if (pooled_text_.defined()) {
    x = x + pooled_text_.index_select(0, rows.select(1, StepRow::kPrompt));
  }
  return model_.image_logits(model_.run_layers(x, *this), *this)[0];
}

std::optional<CellShift> TransformerDecoder::cell_shift(int branch) const {
  return CellShift{.rows = rows_, .history = shift_histories_[branch], .grid = grid_};
}

Tensor TransformerDecoder::shift(int /*branch*/, const Tensor& /*x*/) {
  throw std::logic_error("a decoder's token shift is part of its norms");
}

Tensor TransformerDecoder::attend(int layer, const Tensor& qkv) {
  const TransformerOptions& options = model_.options();
  return cached_attention(
             {.qkv = qkv[0],
              .rows = rows_,
              .text = text_caches_[layer],
              .image = image_caches_[layer],
              .padding = padding_,
              .keys = &visible_keys_.at(options.attention_type(layer)),
              .normalises = options.qk_norm,
              .rotation = rotation_ ? &*rotation_ : nullptr,
              .ignores_last_channel = options.skip_padding && !options.key_padding_mask})
      .unsqueeze(0);
}

Tensor TransformerDecoder::project(const Tensor& x, const Tensor& weight,
                                   const Tensor& bias) const {
  return weights_->project(x, weight, bias);
}

}  // namespace dalle
