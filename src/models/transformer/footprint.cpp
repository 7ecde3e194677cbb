#include "dalle/models/footprint.h"

#include "dalle/models/transformer/transformer.h"

namespace dalle {
namespace {

double count_pairs(const AttentionPattern& pattern, int positions) {
  int64_t pairs = 0;
  for (int query = 0; query < positions; ++query) {
    for (int key = 0; key <= query; ++key) {
      pairs += pattern.allows(query, key) ? 1 : 0;
    }
  }
  return static_cast<double>(pairs);
}

// For one position.
Footprint::Stage branch_stage(const TransformerOptions& options, bool is_attention) {
  const auto dim = static_cast<double>(options.dim);
  const auto width = static_cast<double>(is_attention ? options.heads * options.dim_head
                                                      : options.feed_forward_width());
  const auto if_set = [](bool flag, double values) { return flag ? values : 0; };
  // The stream, its norm and the branch's output; then both projections' results.
  double saved = 3 * dim + if_set(options.sandwich_norm, dim) + (is_attention ? 4 : 3) * width;
  saved += is_attention
               ? if_set(options.qk_norm, 3 * width) + if_set(options.attn_dropout > 0, dim / 4)
               : if_set(options.ff_dropout > 0, width / 4);
  return {.input = dim, .saved = saved, .gradients = 2 * dim + (is_attention ? 4 : 2) * width};
}

}  // namespace

TrainingFlops count_training_flops(const TransformerOptions& options, const TokenSpace& tokens,
                                   const BlockLayout& layout, bool recomputes) {
  const int positions = count_positions(options, tokens);
  const auto dim = static_cast<double>(options.dim);
  const auto width = static_cast<double>(options.heads * options.dim_head);
  const auto text = static_cast<double>(options.text_seq_len);
  const double layer_passes = options.reversible || recomputes ? 4 : 3;

  TrainingFlops flops{.head = 3 * 2 * dim *
                              (text * (static_cast<double>(tokens.text_tokens) + text) +
                               static_cast<double>(tokens.grid.cells() * tokens.image_tokens))};
  std::map<AttentionType, double> pairs;
  for (int layer = 0; layer < options.depth; ++layer) {
    const AttentionType type = options.attention_type(layer);
    if (!pairs.contains(type)) {
      pairs[type] = count_pairs(
          options.pattern(type, static_cast<int>(options.text_seq_len) + 1, tokens.grid, layout),
          positions);
    }
    flops.projections += layer_passes * 2 * positions * dim *
                         (4 * width + 3 * static_cast<double>(options.feed_forward_width()));
    flops.attention += layer_passes * 2 * 2 * pairs[type] * width;
  }
  return flops;
}

Footprint footprint_of(const TransformerOptions& options, const TokenSpace& tokens,
                       bool recomputes) {
  const int positions = count_positions(options, tokens);
  const auto dim = static_cast<double>(options.dim);
  Footprint footprint;
  for (int64_t branch = 0; branch < 2 * options.depth; ++branch) {
    footprint.add(branch_stage(options, branch % 2 == 0), recomputes || options.reversible);
  }
  // A reversible stack keeps its two streams alone. The last norm and the heads keep three more.
  footprint.kept = positions * ((options.reversible ? 4 * dim : footprint.kept) + 3 * dim);
  footprint.working *= positions;
  // The heads' gradients are taken in the forward pass, from a chunk of logits at a time.
  constexpr double kChunkRows = 512;
  const int64_t text_classes = tokens.text_tokens + options.text_seq_len;
  footprint.scratch = kChunkRows * static_cast<double>(std::max(text_classes, tokens.image_tokens));
  footprint.parameters = static_cast<double>(count_parameters(options, tokens));
  footprint.flops =
      count_training_flops(options, tokens, random_block_layout(positions, 0), recomputes).total();
  return footprint;
}

}  // namespace dalle
