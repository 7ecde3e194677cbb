#pragma once

#include "models/footprint.h"
#include "models/image_token_model.h"

namespace dalle {

class T5Encoder;

const Choices<AttentionType>& attention_type_names();

// DALLE-pytorch moved conv_like's window in release 1.5.0, from around the query to above and
// left of it.
enum class ConvPlacement : uint8_t { kCorner, kCentred };

const Choices<ConvPlacement>& conv_placement_names();

struct TransformerOptions {
  int64_t dim = 512;
  int64_t depth = 2;
  int64_t heads = 8;
  int64_t dim_head = 64;
  int64_t text_seq_len = 256;
  std::vector<AttentionType> attn_types{AttentionType::kFull};
  ConvPlacement conv_window = ConvPlacement::kCorner;
  int64_t conv_kernel_size = 5;
  int64_t ff_dim = 0;
  bool reversible = false;
  bool shift_tokens = false;
  bool rotary_emb = false;
  bool stable_softmax = false;
  bool sandwich_norm = false;
  std::vector<std::string> shared_attn_ids;
  std::vector<std::string> shared_ff_ids;
  bool share_input_output_emb = false;
  bool qk_norm = false;
  bool zero_init = false;
  bool skip_padding = false;
  double loss_img_weight = 7;
  double attn_dropout = 0;
  double ff_dropout = 0;
  // No flag: train_dalle sets it for a new model, and a checkpoint's weights say whether it is set.
  // Without it, skip_padding hides the padding through one channel of each head.
  bool key_padding_mask = false;
  // Frozen, from --text_encoder or a checkpoint. With one, the model has no text head or text loss.
  std::shared_ptr<T5Encoder> text_encoder;
  std::vector<std::string> aspect_buckets;
  double token_noise = 0;
  bool pooled_text = false;
  // With --shard_weights: takes the values of each block's matrices as soon as the block is built,
  // so that they never all exist. A checkpoint's weights are then mapped, and not copied.
  std::function<void(const Tensor& matrix)> take_matrix;

  void declare(OptionSet& options);

  AttentionType attention_type(int64_t layer) const {
    return attn_types[layer % attn_types.size()];
  }
  bool has_layers_of(AttentionType type) const;
  int64_t feed_forward_width() const { return ff_dim > 0 ? ff_dim : 4 * dim; }
  ConvWindow window() const;
  AttentionPattern pattern(AttentionType type, int text_positions, Grid grid,
                           const BlockLayout& layout) const;
  // Sub-layer 2i is layer i's attention and 2i + 1 its feed-forward network. Returns the first one
  // that has the same projections as this one, which may be itself.
  int64_t projection_owner(int64_t branch) const;
};

// Of the matrix products for one sample, forward and backward.
struct TrainingFlops {
  double projections = 0;
  double attention = 0;  // over the pairs that each pattern allows
  double head = 0;

  double total() const { return projections + attention + head; }
};

// These three add up the counts of the transformer's parts, without building it.
int64_t count_parameters(const TransformerOptions& options, const TokenSpace& tokens);
// Sparse layers use `layout`.
TrainingFlops count_training_flops(const TransformerOptions& options, const TokenSpace& tokens,
                                   const BlockLayout& layout, bool recomputes = false);
// With --skip_padding it is that of the longest captions.
Footprint footprint_of(const TransformerOptions& options, const TokenSpace& tokens,
                       bool recomputes);

}  // namespace dalle
