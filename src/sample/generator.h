#pragma once

#include <deque>

#include "models/pipeline.h"
#include "sample/batch_sampler.h"
#include "sample/canvas.h"

namespace dalle {

// Tokens row by row, any of which may be kUnknownToken.
struct TokenGrid {
  Grid grid;
  std::vector<int64_t> tokens;

  static TokenGrid unknown(Grid grid) { return {grid, std::vector(grid.cells(), kUnknownToken)}; }
};

struct PictureRequest {
  std::string prompt;
  std::string negative_prompt;  // what guidance steers away from
  SamplingOptions sampling;
  NoiseKey noise;
  // The tokens to keep, on a grid of a trained shape or larger. Null for a whole new picture.
  std::shared_ptr<const TokenGrid> start;
  std::vector<double> lora_strengths;  // as TokenRequest has them
};

// The noise of picture `index` for a user's seed.
inline NoiseKey sampling_noise(int64_t seed, int64_t index) {
  return {.seed = derive_seed(seed, "sampling"), .first_sample = index};
}

// From prompts to pixels, for generate, the server, previews and evaluation. It holds the packed
// weights, the caches and the graphs. A grid is drawn in windows of the largest trained shape
// that it holds, which overlap by half. Pixels are [pictures, channels, height, width].
class Generator {
 public:
  struct Size {
    int64_t pictures = 1;  // at a time
    int64_t prompts = 1;   // how many different ones those can have
    bool is_guided = false;
  };

  // The model is on its device. It runs in the precision of the AutocastScope around this call.
  explicit Generator(Pipeline model, WeightFormat format = WeightFormat::kFloat32);

  const Pipeline& model() const { return model_; }
  const InferenceWeights& weights() const { return *weights_; }
  const Size& size() const { return size_; }
  // Each aspect bucket has caches of its own, made when they are first needed.
  BatchSampler& sampler(int bucket = 0);
  // How often the model has run on image tokens.
  int64_t passes() const;

  // Makes the caches, before any picture. An InputError if they cannot fit in memory.
  void reserve(Size size);
  // The canvas's grid, with the tokens that it keeps.
  std::shared_ptr<const TokenGrid> start_of(const Canvas& canvas) const;

  // Draws `count` pictures of one size, and gives `take` their pixels in order, some at a time.
  // `between_steps` may throw to end it.
  void draw(int64_t count, const std::function<PictureRequest(int64_t)>& request_of,
            const std::function<void(const Tensor&)>& take, const Work& between_steps = nullptr);
  // The same, in batches of `batch_size`, for which it reserves.
  Tensor draw_all(const std::vector<PictureRequest>& requests, int64_t batch_size,
                  const Work& between_steps = nullptr);

  // The same in single steps. `add` returns an id, and `step` the finished pictures by id.
  bool has_room() const { return std::ssize(jobs_) < size_.pictures; }
  int64_t add(const PictureRequest& request);
  void cancel(int64_t id);
  std::map<int64_t, Tensor> step();
  // The share of its unknown tokens that are drawn.
  double progress(int64_t id) const;
  // The picture so far, with grey for the rest.
  Tensor preview(int64_t id) const;

 private:
  struct Job {
    TokenRequest request;
    TokenGrid picture;
    int64_t unknown = 0;  // at the start
    int bucket = 0;
    int window = 0;
  };

  std::vector<int64_t> window_cells(const Job& job) const;
  // Returns false if no window has an unknown token left.
  bool find_window(Job& job) const;
  TokenRequest window_request(const Job& job) const;
  void put_window(Job& job, const std::vector<int64_t>& tokens) const;
  TokenGrid known_tokens(int64_t id) const;
  std::map<int64_t, Tensor> decode(const std::vector<int64_t>& ids);

  Pipeline model_;
  torch::ScalarType compute_type_;
  std::shared_ptr<const InferenceWeights> weights_;
  Size size_{.pictures = 0};
  TokenDecoder::Capacity capacity_;
  std::vector<Grid> grids_;
  std::map<int, BatchSampler> samplers_;  // by bucket
  std::map<int64_t, Job> jobs_;
  std::deque<int64_t> waiting_;  // for the sampler
  int64_t next_id_ = 0;
};

}  // namespace dalle
