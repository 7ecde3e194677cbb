#include "dalle/models/transformer/options.h"

#include <algorithm>

namespace dalle {

const Choices<AttentionType>& attention_type_names() {
  static const Choices<AttentionType> names{{"full", AttentionType::kFull},
                                            {"axial_row", AttentionType::kAxialRow},
                                            {"axial_col", AttentionType::kAxialColumn},
                                            {"conv_like", AttentionType::kConvLike},
                                            {"sparse", AttentionType::kSparse}};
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

void TransformerOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  options.add("dim", dim, {1, 32768}, "Width of the transformer");
  options.add("depth", depth, {1, 512}, "Number of layers");
  options.add("heads", heads, {1, 512}, "Attention heads");
  options.add("dim_head", dim_head, {1, 1024}, "Width of each head");
  options.add("text_seq_len", text_seq_len, {1, 8192},
              "Text tokens in a caption; longer ones are cut");
  options.add_choices("attn_types", attn_types, attention_type_names(),
                      "Attention patterns, cycled over the layers");
  options.add_choice("conv_window", conv_window, conv_placement_names(),
                     "Where the query is in conv_like's window");
  options.add("reversible", reversible,
              "Recompute activations, so that depth costs no memory for them");
  options.add("shift_tokens", shift_tokens, "Take some channels from the neighbouring tokens");
  options.add("rotary_emb", rotary_emb, "Rotary positions instead of learned ones");
  options.add("stable_softmax", stable_softmax,
              "Damp the embeddings' gradients, and rescale before the last norm");
  options.add("sandwich_norm", sandwich_norm, "Normalise each branch's output too");
  options.add("shared_attn_ids", shared_attn_ids,
              "Cycled over the layers; those with equal ids share attention weights");
  options.add("shared_ff_ids", shared_ff_ids, "The same for the feed-forward weights");
  options.add("share_input_output_emb", share_input_output_emb,
              "Use the output projection as the embedding");
  options.begin_group("Loss", Lifetime::kRun);
  options.add("loss_img_weight", loss_img_weight, {0, 1e6},
              "Weight of the image loss against the text loss");
  options.add("attn_dropout", attn_dropout, {0, 0.99},
              "Dropout after attention's output projection");
  options.add("ff_dropout", ff_dropout, {0, 0.99}, "Dropout within the feed-forward network");
}

}  // namespace dalle
