#include "models/encoders/t5.h"
#include "models/transformer/transformer.h"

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

int64_t count_text_classes(const TransformerOptions& options, const TokenSpace& tokens) {
  return options.text_encoder ? 0 : tokens.text_tokens + options.text_seq_len;
}

// For one position.
Footprint count_blocks(const TransformerOptions& options, bool recomputes) {
  Footprint blocks;
  for (int64_t layer = 0; layer < options.depth; ++layer) {
    for (const Footprint::Stage& half : Block::count(options, layer)) {
      blocks.add(half, recomputes || options.reversible);
    }
  }
  return blocks;
}

Footprint::Matrices count_matrices(const TransformerOptions& options) {
  Footprint::Matrices matrices{.layers = static_cast<double>(options.depth)};
  for (int64_t layer = 0; layer < options.depth; ++layer) {
    const std::array<Footprint::Stage, 2> halves = Block::count(options, layer);
    matrices.of_a_layer = halves[0].multiply_adds + halves[1].multiply_adds;
    for (int half = 0; half < 2; ++half) {
      const bool is_owned = options.projection_owner(2 * layer + half) == 2 * layer + half;
      matrices.all += is_owned ? halves[half].multiply_adds : 0;
    }
  }
  matrices.largest =
      static_cast<double>(options.dim * std::max(2 * options.feed_forward_width(),
                                                 3 * options.heads * options.dim_head));
  return matrices;
}

}  // namespace

int64_t count_parameters(const TransformerOptions& options, const TokenSpace& tokens) {
  const int64_t heads =
      (count_text_classes(options, tokens) + tokens.image_tokens) * (options.dim + 1);
  return (options.text_encoder ? EncodedText::count_parameters(options)
                               : TextEmbedding::count_parameters(options, tokens)) +
         ImageEmbedding::count_parameters(options, tokens) +
         static_cast<int64_t>(count_blocks(options, false).parameters +
                              Norm::count_parameters(options.dim)) +
         heads + (options.pooled_text ? (options.dim + 1) * options.dim : 0);
}

TrainingFlops count_training_flops(const TransformerOptions& options, const TokenSpace& tokens,
                                   const BlockLayout& layout, bool recomputes) {
  const int positions = count_positions(options, tokens);
  const auto dim = static_cast<double>(options.dim);
  const auto width = static_cast<double>(options.heads * options.dim_head);
  const auto text = static_cast<double>(options.text_seq_len);
  const double layer_passes = options.reversible || recomputes ? 4 : 3;

  TrainingFlops flops{.projections = positions * count_blocks(options, recomputes).flops,
                      .head = 3 * 2 * dim *
                              (text * static_cast<double>(count_text_classes(options, tokens)) +
                               static_cast<double>(tokens.grid.cells() * tokens.image_tokens))};
  std::map<AttentionType, double> pairs;
  for (int layer = 0; layer < options.depth; ++layer) {
    const AttentionType type = options.attention_type(layer);
    if (!pairs.contains(type)) {
      pairs[type] = count_pairs(
          options.pattern(type, static_cast<int>(options.text_seq_len) + 1, tokens.grid, layout),
          positions);
    }
    flops.attention += layer_passes * 2 * 2 * pairs[type] * width;
  }
  return flops;
}

Footprint footprint_of(const TransformerOptions& options, const TokenSpace& tokens,
                       bool recomputes) {
  const int positions = count_positions(options, tokens);
  const auto dim = static_cast<double>(options.dim);
  Footprint footprint = count_blocks(options, recomputes);
  // A reversible stack keeps its two streams alone. The last norm and the heads keep three more.
  footprint.kept = positions * ((options.reversible ? 4 * dim : footprint.kept) + 3 * dim);
  footprint.working *= positions;
  // The heads' gradients are taken in the forward pass, from a chunk of logits at a time.
  constexpr double kChunkRows = 512;
  const int64_t text_classes = count_text_classes(options, tokens);
  footprint.scratch = kChunkRows * static_cast<double>(std::max(text_classes, tokens.image_tokens));
  footprint.parameters = static_cast<double>(count_parameters(options, tokens));
  footprint.matrices = count_matrices(options);
  footprint.frozen =
      options.text_encoder ? static_cast<double>(count_values(*options.text_encoder)) : 0;
  footprint.flops =
      count_training_flops(options, tokens, random_block_layout(positions, 0), recomputes).total();
  return footprint;
}

}  // namespace dalle
