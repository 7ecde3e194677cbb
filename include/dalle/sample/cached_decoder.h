#pragma once

#include "dalle/models/transformer/token_shift.h"
#include "dalle/models/transformer/transformer.h"

namespace dalle {

// Runs the transformer one image position at a time, for several images of each of several prompts.
// A prompt's keys and values are computed once and shared by its images, and a step reads only the
// keys that its layer's pattern allows. Use it under NoGradGuard.
class CachedDecoder : private SequenceContext {
 public:
  // `text` is [prompts, text_seq_len].
  CachedDecoder(Transformer& model, const torch::Tensor& text);

  // Begins `images` new images for each prompt. Returns the logits of cell 0, [prompts, images,
  // codes].
  torch::Tensor start(int64_t images);

  // Takes the tokens of the next cell, [prompts, images], and returns the logits of the cell after.
  torch::Tensor step(const torch::Tensor& tokens);

 private:
  // Some of the positions in a cache. Evenly spaced ones are read in place, and others gathered.
  struct Selection {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t stride = 1;
    torch::Tensor indices;

    torch::Tensor from(const torch::Tensor& cache) const;
  };

  struct VisibleKeys {
    Selection text;
    Selection image;
  };

  struct LayerCache {
    torch::Tensor text;   // [key or value, prompts, heads, text positions, head_dim]
    torch::Tensor image;  // [key or value, prompts, heads, images, cells, head_dim]
  };

  bool reading_text() const { return !first_logits_.defined(); }
  int64_t first_position() const override;
  torch::Tensor shift(int branch, const torch::Tensor& x) override;
  torch::Tensor attend(int layer, const torch::Tensor& qkv) override;
  torch::Tensor attend_to_cache(int layer, const torch::Tensor& qkv);
  Selection select(const AttentionPattern& pattern, int query, int begin, int end) const;

  Transformer& model_;
  std::vector<LayerCache> caches_;
  std::vector<CellShifter> shifters_;                          // by branch
  std::map<AttentionType, std::vector<VisibleKeys>> visible_;  // by cell
  torch::Tensor first_logits_;                                 // [prompts, 1, codes]
  int64_t cell_ = 0;
};

}  // namespace dalle
