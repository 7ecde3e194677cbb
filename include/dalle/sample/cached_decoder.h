#pragma once

#include "dalle/ops/cached_attention.h"
#include "dalle/ops/token_shift.h"
#include "dalle/runtime/cuda_graph.h"
#include "dalle/sample/decoding_weights.h"

namespace dalle {

// Runs the transformer one image position at a time, for several images of each of several prompts.
// A prompt's keys and values are computed once and shared by its images, and a step reads only the
// keys that its layer's pattern allows. Use it under NoGradGuard.
class CachedDecoder : private SequenceContext {
 public:
  // As record_cuda_graph.
  using Recorder = std::function<Work(const Work&)>;

  // `text` is [prompts, text_seq_len].
  CachedDecoder(std::shared_ptr<const DecodingWeights> weights, const torch::Tensor& text);
  CachedDecoder(const CachedDecoder&) = delete;
  CachedDecoder& operator=(const CachedDecoder&) = delete;
  ~CachedDecoder() override = default;

  // With weights that are not packed, a step is recorded once and then replayed; on a GPU, as a
  // CUDA graph unless this says otherwise. A recording that fails its check is dropped with a
  // warning.
  void set_recorder(Recorder recorder) { recorder_ = std::move(recorder); }
  bool replays() const { return static_cast<bool>(replay_); }

  // Begins `images` new images for each prompt. Returns the logits of cell 0, [prompts, images,
  // codes].
  torch::Tensor start(int64_t images);

  // Takes the tokens of the next cell, [prompts, images], and returns the logits of the cell after.
  torch::Tensor step(const torch::Tensor& tokens);

 private:
  torch::Tensor at_positions(const torch::Tensor& table, int64_t count) const override;
  torch::Tensor shift(int branch, const torch::Tensor& x) override;
  torch::Tensor attend(int layer, const torch::Tensor& qkv) override;
  torch::Tensor project(const torch::Tensor& x, const torch::Tensor& weight,
                        const torch::Tensor& bias) const override;

  void allocate(int64_t images);
  void rewind();
  void record_step();
  // From `tokens_` to `logits_`.
  void run_step();

  std::shared_ptr<const DecodingWeights> weights_;
  Transformer& model_;
  std::vector<KeyValueCache> caches_;
  std::map<AttentionType, PlainCachedAttention> plain_attention_;
  CellShifter shifter_;
  torch::Tensor first_logits_;  // [prompts, 1, codes]
  Recorder recorder_;
  Work replay_;

  int cell_ = 0;
  // What changes from step to step, where a recording finds it.
  torch::Tensor device_cell_;  // [1]
  torch::Tensor tokens_;       // [prompts * images, 1]
  torch::Tensor logits_;
};

}  // namespace dalle
