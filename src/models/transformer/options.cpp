#include "models/transformer/options.h"

#include <algorithm>

namespace dalle {

const Choices<AttentionType>& attention_type_names() {
  static const auto names = choices_of<AttentionType>(pattern_kinds());
  return names;
}

const Choices<ConvPlacement>& conv_placement_names() {
  static const Choices<ConvPlacement> names{{"corner", ConvPlacement::kCorner},
                                            {"centred", ConvPlacement::kCentred}};
  return names;
}

bool TransformerOptions::has_layers_of(AttentionType type) const {
  return std::ranges::find(attn_types, type) - attn_types.begin() <
         std::min(depth, std::ssize(attn_types));
}

int64_t TransformerOptions::projection_owner(int64_t branch) const {
  const std::vector<std::string>& ids = branch % 2 == 0 ? shared_attn_ids : shared_ff_ids;
  if (ids.empty()) {
    return branch;
  }
  return 2 * (std::ranges::find(ids, ids[branch / 2 % ids.size()]) - ids.begin()) + branch % 2;
}

AttentionPattern TransformerOptions::pattern(AttentionType type, int text_positions, Grid grid,
                                             const BlockLayout& layout) const {
  return {.type = type,
          .text_positions = text_positions,
          .grid = grid,
          .window = window(),
          .layout = type == AttentionType::kSparse ? layout : BlockLayout{}};
}

ConvWindow TransformerOptions::window() const {
  const auto reach = static_cast<int>(conv_kernel_size) - 1;
  if (conv_window == ConvPlacement::kCorner) {
    return {.above = reach, .left = reach, .right = 0};
  }
  if (reach % 2 != 0) {
    throw InputError("--conv_kernel_size: a centred window needs an odd size, got ",
                     conv_kernel_size);
  }
  return {.above = reach / 2, .left = reach / 2, .right = reach / 2};
}

void TransformerOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  options.add("dim", dim, {1, 32768}, "Width of the transformer");
  options.add("depth", depth, {1, 512}, "Number of layers");
  options.add("heads", heads, {1, 512}, "Attention heads");
  options.add("dim_head", dim_head, {1, 1024}, "Width of each head");
  options.add("text_seq_len", text_seq_len, {1, 8192},
              "Text tokens per caption; longer ones are truncated");
  options.add_choices("attn_types", attn_types, attention_type_names(),
                      "Attention patterns, cycled over the layers");
  options.add_choice("conv_window", conv_window, conv_placement_names(),
                     "Where the query is in conv_like's window");
  options.add("conv_kernel_size", conv_kernel_size, {1, 255}, "Kernel size of conv_like");
  options.add("ff_dim", ff_dim, {0, 1 << 17},
              "Hidden width of the feed-forward network; 0 is 4 x --dim");
  options.add("reversible", reversible,
              "Reversible layers, whose activation memory does not grow with depth");
  options.add("shift_tokens", shift_tokens,
              "Token shift: take some channels from the neighbouring tokens");
  options.add("rotary_emb", rotary_emb, "Rotary positions instead of learned ones");
  options.add("stable_softmax", stable_softmax,
              "Damp the embeddings' gradients, and rescale before the last norm");
  options.add("sandwich_norm", sandwich_norm, "Normalise each sub-layer's output too");
  options.add("shared_attn_ids", shared_attn_ids,
              "Cycled over the layers; those with equal ids share attention weights");
  options.add("shared_ff_ids", shared_ff_ids, "The same for the feed-forward weights");
  options.add("share_input_output_emb", share_input_output_emb,
              "Tie the input and output embeddings");
  options.add("qk_norm", qk_norm, "Normalise queries and keys, which allows higher learning rates");
  options.add("zero_init", zero_init, "Start the blocks' output projections and the heads at 0");
  options.add("skip_padding", skip_padding, "Mask the captions' padding, and skip its compute");
  options.add("pooled_text", pooled_text,
              "Add the caption's mean embedding to every image token's");
  options.begin_group("Model", Lifetime::kRun);
  declare_aspect_buckets(options, aspect_buckets);
  options.begin_group("Loss", Lifetime::kRun);
  options.add("loss_img_weight", loss_img_weight, {0, 1e6},
              "Weight of the image loss against the text loss");
  options.add("attn_dropout", attn_dropout, {0, 0.99},
              "Dropout after attention's output projection");
  options.add("ff_dropout", ff_dropout, {0, 0.99}, "Dropout within the feed-forward network");
  options.add("token_noise", token_noise, {0, 1},
              "In training, replace up to this share of a picture's input tokens by random ones");
}

}  // namespace dalle
