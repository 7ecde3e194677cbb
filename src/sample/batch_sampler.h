#pragma once

#include "runtime/graph_cache.h"
#include "sample/lookahead.h"
#include "sample/prompt_slots.h"
#include "sample/sampling_options.h"

namespace dalle {

// In place of a token that is yet to be drawn.
constexpr int64_t kUnknownToken = -1;

// One picture's tokens, on the grid of the sampler's aspect bucket.
struct TokenRequest {
  std::vector<int64_t> text;           // text_length ids
  std::vector<int64_t> negative_text;  // for guidance; empty for the unconditional prompt
  SamplingOptions sampling;
  NoiseKey noise;
  std::vector<int64_t> given;          // the first cells' tokens, any of which may be unknown
  std::vector<double> lora_strengths;  // for each of the model's adapters; empty for 1
};

// Continuous batching: each picture has its own prompt, settings, noise and cell, and pictures join
// and leave between steps. Rounding apart, no picture's tokens depend on the others or on
// lookahead.
//
// Lookahead is coupled Jacobi decoding (arXiv 2510.24211). A step takes a picture's last token and
// guesses of the next ones, and draws after each with that cell's own noise. The first draw is the
// ordinary one, and so is each later one while the guesses before it equal their draws. The rest
// become the next step's guesses.
class BatchSampler {
 public:
  using Tokens = std::vector<int64_t>;

  // A guided picture takes two sequences. Prompts are read in the surrounding AutocastScope.
  BatchSampler(std::shared_ptr<const InferenceWeights> weights, TokenDecoder::Capacity capacity);
  BatchSampler(const BatchSampler&) = delete;
  BatchSampler& operator=(const BatchSampler&) = delete;
  ~BatchSampler() = default;

  bool has_room_for(const TokenRequest& request) const;
  // `id` is the caller's name for it.
  void add(int64_t id, const TokenRequest& request);
  void remove(int64_t id);
  bool contains(int64_t id) const { return pictures_.contains(id); }
  bool empty() const { return pictures_.empty(); }

  // Draws at least one token of every picture, and returns those that are complete, by id.
  std::map<int64_t, Tokens> step();
  // What is given or drawn so far.
  Tokens known_tokens(int64_t id) const;

  // How often the model has run on image tokens.
  int64_t passes() const { return passes_; }
  GraphCache& graphs() { return graphs_; }

 private:
  struct Slots {
    int64_t sequence;
    int64_t prompt;
  };
  struct Picture {
    SamplingOptions sampling;
    NoiseKey noise;
    std::vector<Slots> slots;  // the prompt's, and then guidance's
    Tokens given;
    Tokens tokens;               // final before `drawn`, and then given, guessed or unknown
    int64_t drawn = 0;           // cells
    int64_t needed = 0;          // all later cells are given
    std::vector<Guess> guesses;  // by cell
    int count = 0;               // of the step under way
  };

  std::vector<Tokens> texts_of(const TokenRequest& request) const;
  void read_new_prompts();
  void read_prompts(const Tokens& slots);
  Tensor logits_after(const Tensor& rows) const;
  std::vector<Tensor> step_and_draw(const Tensor& tables) const;
  void draw_first_cells();
  void draw_later_cells();
  int count_tokens(const Picture& picture) const;
  void guess(Picture& picture) const;
  DrawRow draw_row(const Picture& picture, int64_t cell, int64_t logits, int64_t base) const;
  Tensor run_step(std::vector<StepRow> rows, std::vector<DrawRow> draws);
  void accept(Picture& picture, const int64_t* draws);

  const ImageTokenModel& model_;
  TokenDecoder::Capacity capacity_;
  Grid grid_;
  std::unique_ptr<TokenDecoder> decoder_;
  GraphCache graphs_;
  PromptSlots prompts_;
  Tensor first_logits_;    // [prompt slots, codes]
  Tensor lora_strengths_;  // [prompt slots, adapters]
  std::vector<int64_t> free_sequences_;
  std::map<int64_t, Picture> pictures_;
  Lookahead lookahead_;
  int64_t passes_ = 0;
};

}  // namespace dalle
