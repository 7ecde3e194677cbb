#include "sample/batch_sampler.h"

#include <torch/utils.h>

#include <bit>
#include <numeric>
#include <ranges>

#include "models/lora.h"
#include "ops/cached_attention.h"
#include "ops/draw.h"

namespace dalle {
namespace {

int64_t count_adapters(const ImageTokenModel& model) {
  return model.lora() ? std::ssize(model.lora()->adapters()) : 0;
}

// So that a few graphs serve.
int64_t padded_count(int64_t rows) {
  constexpr int64_t kMultiple = 32;
  return rows < kMultiple ? static_cast<int64_t>(std::bit_ceil<uint64_t>(rows))
                          : (rows + kMultiple - 1) / kMultiple * kMultiple;
}

}  // namespace

BatchSampler::BatchSampler(std::shared_ptr<const InferenceWeights> weights,
                           TokenDecoder::Capacity capacity)
    : model_(weights->model()),
      capacity_(capacity),
      grid_(model_.grids().at(capacity.bucket)),
      graphs_(model_.device(), [this](const Tensor& tables) { return step_and_draw(tables); }),
      prompts_(capacity.prompts),
      first_logits_(torch::empty({capacity.prompts, model_.tokens().image_tokens},
                                 torch::dtype(torch::kFloat).device(model_.device()))),
      lora_strengths_(
          torch::zeros({capacity.prompts, count_adapters(model_)}, first_logits_.options())),
      free_sequences_(capacity.sequences) {
  ImageTokenModel& model = weights->model();
  if (model.sharded()) {
    graphs_.set_recorder(nullptr);
  }
  decoder_ = model.decoder(std::move(weights), capacity);
  std::iota(free_sequences_.rbegin(), free_sequences_.rend(), 0);
}

// A prompt's keys and values depend on the adapters, so the bits of their strengths follow its ids.
std::vector<BatchSampler::Tokens> BatchSampler::texts_of(const TokenRequest& request) const {
  std::vector<Tokens> texts{request.text};
  if (request.sampling.is_guided()) {
    texts.push_back(request.negative_text.empty() ? to_vector(model_.conditioner().unconditional(
                                                        torch::tensor(request.text).unsqueeze(0)))
                                                  : request.negative_text);
  }
  for (Tokens& text : texts) {
    for (int64_t adapter = 0; adapter < lora_strengths_.size(1); ++adapter) {
      text.push_back(std::bit_cast<int64_t>(
          request.lora_strengths.empty() ? 1.0 : request.lora_strengths.at(adapter)));
    }
  }
  return texts;
}

bool BatchSampler::has_room_for(const TokenRequest& request) const {
  return free_sequences_.size() >= (request.sampling.is_guided() ? 2 : 1) &&
         prompts_.has_room_for(texts_of(request));
}

void BatchSampler::add(int64_t id, const TokenRequest& request) {
  const TokenSpace& space = model_.tokens();
  const auto is_token = [&](int64_t token) {
    return token >= kUnknownToken && token < space.image_tokens;
  };
  TORCH_CHECK(
      std::ssize(request.given) <= grid_.cells() && std::ranges::all_of(request.given, is_token),
      "sampler: expected at most ", grid_.cells(), " given tokens below ", space.image_tokens);
  Picture picture{.sampling = request.sampling, .noise = request.noise, .given = request.given};
  picture.given.resize(grid_.cells(), kUnknownToken);
  picture.tokens = picture.given;
  for (const int64_t token : picture.given) {
    picture.guesses.push_back(token == kUnknownToken ? Guess::kNeighbour : Guess::kGiven);
  }
  picture.needed =
      picture.given.rend() - std::ranges::find(picture.given | std::views::reverse, kUnknownToken);
  for (const Tokens& text : texts_of(request)) {
    TORCH_CHECK(!free_sequences_.empty() && !contains(id), "sampler: no room for picture ", id);
    picture.slots.push_back({.sequence = free_sequences_.back(), .prompt = prompts_.acquire(text)});
    free_sequences_.pop_back();
  }
  pictures_.emplace(id, std::move(picture));
}

void BatchSampler::remove(int64_t id) {
  for (const auto [sequence, prompt] : pictures_.at(id).slots) {
    free_sequences_.push_back(sequence);
    prompts_.release(prompt);
  }
  pictures_.erase(id);
}

BatchSampler::Tokens BatchSampler::known_tokens(int64_t id) const {
  const Picture& picture = pictures_.at(id);
  Tokens known = picture.given;
  std::copy_n(picture.tokens.begin(), picture.drawn, known.begin());
  return known;
}

std::map<int64_t, BatchSampler::Tokens> BatchSampler::step() {
  const torch::NoGradGuard no_grad;
  read_new_prompts();
  draw_first_cells();
  draw_later_cells();
  std::map<int64_t, Tokens> complete;
  for (auto& [id, picture] : pictures_) {
    if (picture.drawn >= picture.needed) {
      complete[id] = std::move(picture.tokens);
    }
  }
  for (const auto& [id, tokens] : complete) {
    remove(id);
  }
  return complete;
}

void BatchSampler::read_new_prompts() {
  constexpr int64_t kMaxPositions = 8192;  // of one pass, which bounds its memory
  const int64_t length = model_.conditioner().text_length();
  Tokens slots;
  const std::set<int64_t>& unread = prompts_.unread();
  for (const int64_t slot : unread) {
    slots.push_back(slot);
    if (std::ssize(slots) * length >= kMaxPositions || slot == *unread.rbegin()) {
      read_prompts(std::exchange(slots, {}));
    }
  }
  prompts_.mark_all_read();
}

void BatchSampler::read_prompts(const Tokens& slots) {
  Tokens joined;
  for (const int64_t slot : slots) {
    std::ranges::copy(prompts_.text(slot), std::back_inserter(joined));
  }
  const std::vector<Tensor> parts =
      torch::tensor(joined)
          .view({std::ssize(slots), -1})
          .split_with_sizes({model_.conditioner().text_length(), lora_strengths_.size(1)}, 1);
  const Tensor places = torch::tensor(slots);
  const Tensor places_there = to_device(places, model_.device());
  Tensor strengths;
  if (model_.lora()) {
    strengths = to_device(parts[1].view(torch::kDouble).to(torch::kFloat), model_.device());
    lora_strengths_.index_copy_(0, places_there, strengths);
  }
  const Lora::Strengths adapted(model_.lora().get(), strengths);
  first_logits_.index_copy_(
      0, places_there, decoder_->read_prompts(parts[0].contiguous(), places).to(torch::kFloat));
}

Tensor BatchSampler::logits_after(const Tensor& rows) const {
  const Lora::Strengths adapted(
      model_.lora().get(),
      model_.lora() ? lora_strengths_.index_select(0, rows.select(1, StepRow::kPrompt)) : Tensor());
  return decoder_->step(rows);
}

// `tables` has as many of StepRow as of DrawRow after them, so that one copy brings both.
std::vector<Tensor> BatchSampler::step_and_draw(const Tensor& tables) const {
  const int64_t count = tables.numel() / (int64_t{StepRow::kColumns} + DrawRow::kColumns);
  const int64_t split = count * StepRow::kColumns;
  const Tensor logits = logits_after(tables.slice(0, 0, split).view({count, -1}));
  return {draw_tokens(logits, tables.slice(0, split).view({count, -1})), logits};
}

void BatchSampler::draw_first_cells() {
  std::vector<DrawRow> draws;
  std::vector<Picture*> starting;
  for (auto& [id, picture] : pictures_) {
    if (picture.drawn == 0) {
      picture.count = 1;
      draws.push_back(
          draw_row(picture, 0, picture.slots.front().prompt, picture.slots.back().prompt));
      starting.push_back(&picture);
    }
  }
  if (draws.empty()) {
    return;
  }
  const Tokens tokens =
      to_vector(draw_tokens(first_logits_, to_device(table_of(draws), model_.device())));
  for (size_t index = 0; index < starting.size(); ++index) {
    accept(*starting[index], &tokens[index]);
  }
}

void BatchSampler::draw_later_cells() {
  std::vector<StepRow> rows;
  std::vector<DrawRow> draws;
  for (auto& [id, picture] : pictures_) {
    guess(picture);
    picture.count = count_tokens(picture);
    const int64_t first_row = std::ssize(rows);
    for (int index = 0; index < picture.count; ++index) {
      draws.push_back(draw_row(picture, picture.drawn + index, first_row + index,
                               first_row + picture.count + index));
    }
    for (const auto [sequence, prompt] : picture.slots) {
      for (int index = 0; index < picture.count; ++index) {
        const int64_t cell = picture.drawn - 1 + index;
        rows.push_back({.token = picture.tokens[cell],
                        .sequence = sequence,
                        .prompt = prompt,
                        .cell = cell,
                        .before = index});
      }
    }
  }
  if (rows.empty()) {
    return;
  }
  const Tokens tokens = to_vector(run_step(std::move(rows), std::move(draws)));
  const int64_t* next = tokens.data();
  for (auto& [id, picture] : pictures_) {
    accept(picture, next);
    next += picture.count;
  }
}

int BatchSampler::count_tokens(const Picture& picture) const {
  const int64_t most = std::min<int64_t>(picture.needed - picture.drawn, kMaxStepTokens);
  if (most <= 0) {
    return 0;
  }
  const auto guesses = std::span(picture.guesses).subspan(picture.drawn, most - 1);
  if (picture.sampling.lookahead) {
    // Given tokens are guesses that cannot miss, so they do not count.
    const auto unsure =
        std::ranges::find_if(guesses, [](Guess one) { return one != Guess::kGiven; });
    return static_cast<int>(std::min(unsure - guesses.begin() + *picture.sampling.lookahead, most));
  }
  // What a step costs whatever its size, in rows: reading the weights, and the launches.
  const double fixed_rows = model_.device().is_cpu() ? 12 : 64;
  const int64_t sequences = capacity_.sequences - std::ssize(free_sequences_);
  return lookahead_.best_count(guesses, static_cast<double>(sequences), fixed_rows);
}

// For the next cells that no step has drawn for yet.
void BatchSampler::guess(Picture& picture) const {
  const int width = grid_.width;
  Tokens& tokens = picture.tokens;
  const int64_t end = std::min(picture.drawn + kMaxStepTokens, picture.needed);
  for (int64_t cell = picture.drawn; cell < end; ++cell) {
    if (Guess& guess = picture.guesses[cell];
        guess == Guess::kNeighbour || guess == Guess::kFlatArea) {
      tokens[cell] = tokens[cell >= width ? cell - width : cell - 1];
      guess = tokens[cell] == tokens[cell - 1] ? Guess::kFlatArea : Guess::kNeighbour;
    }
  }
}

DrawRow BatchSampler::draw_row(const Picture& picture, int64_t cell, int64_t logits,
                               int64_t base) const {
  const SamplingOptions& options = picture.sampling;
  const int64_t count = options.kept_count(model_);
  return {.logits = logits,
          .base = options.is_guided() ? base : -1,
          .count = count,
          .seed = random_word(picture.noise.fork("cell", cell).seed, picture.noise.first_sample),
          .cond_scale = options.cond_scale_at(static_cast<double>(cell) / grid_.cells()),
          .temperature = count == 1 ? 1 : options.temperature,
          .mass = options.top_p};
}

Tensor BatchSampler::run_step(std::vector<StepRow> rows, std::vector<DrawRow> draws) {
  ++passes_;
  if (!graphs_.records()) {
    const torch::Device device = model_.device();
    return draw_tokens(logits_after(to_device(table_of(rows), device)),
                       to_device(table_of(draws), device));
  }
  const StepRow padding{.prompt = rows.front().prompt, .cell = grid_.cells() - 1};
  rows.resize(padded_count(std::ssize(rows)), padding);
  draws.resize(rows.size());
  return graphs_(torch::cat({table_of(rows).flatten(), table_of(draws).flatten()}))[0];
}

void BatchSampler::accept(Picture& picture, const int64_t* draws) {
  const int64_t first = picture.drawn;
  bool is_on_track = true;
  for (int64_t cell = first; cell < first + picture.count; ++cell) {
    Guess& guess = picture.guesses[cell];
    const int64_t token = guess == Guess::kGiven ? picture.given[cell] : draws[cell - first];
    const bool was_right = token == picture.tokens[cell];
    if (is_on_track && token < 0) {
      throw std::runtime_error("the model's output is not finite. Try --precision fp32.");
    }
    if (is_on_track) {
      ++picture.drawn;
      lookahead_.record(guess, was_right);
      is_on_track = was_right;
    } else if (guess != Guess::kGiven) {
      guess = was_right ? Guess::kRepeated : Guess::kChanged;
    }
    picture.tokens[cell] = std::max<int64_t>(token, 0);
  }
}

}  // namespace dalle
