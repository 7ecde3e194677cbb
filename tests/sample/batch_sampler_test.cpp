#include "sample/batch_sampler.h"

#include <gmock/gmock.h>

#include "runtime/op_table.h"
#include "support/property.h"
#include "support/recorder.h"
#include "support/tensors.h"
#include "support/tiny_models.h"
#include "train/evaluation/transformer_score.h"

namespace dalle {
namespace {

using Tokens = BatchSampler::Tokens;

// More cells than the token shift's ring holds.
constexpr TokenSpace kGrid{
    .text_tokens = 20, .image_tokens = 12, .grid = {.height = 9, .width = 7}};
constexpr SamplingOptions kGuided{.temperature = 0.4, .top_k = 8, .top_p = 0.9, .cond_scale = 2};

TokenRequest request_of(int64_t number, SamplingOptions sampling) {
  return {.text = {1 + number, 7, number % 2 * 5, 0, 0},
          .sampling = sampling,
          .noise = {.seed = 3, .first_sample = number}};
}

Tokens finish(BatchSampler& sampler, const TokenRequest& request) {
  sampler.add(0, request);
  for (;;) {
    if (const auto complete = sampler.step(); !complete.empty()) {
      return complete.at(0);
    }
  }
}

Tokens alone(Transformer& model, TokenRequest request) {
  request.sampling.lookahead = 1;
  BatchSampler sampler(std::make_shared<InferenceWeights>(model), {.sequences = 2, .prompts = 2});
  return finish(sampler, request);
}

// Each token must be the plain draw from the uncached model's logits after the tokens before it.
void expect_plain_draws(Transformer& model, const TokenRequest& request, const Tokens& tokens) {
  const torch::NoGradGuard no_grad;
  const auto logits_of = [&](const Tokens& text) {
    const Tensor hidden =
        model.forward(torch::tensor(text).unsqueeze(0), torch::tensor(tokens).unsqueeze(0));
    return model.image_logits(hidden.slice(1, std::ssize(text)));
  };
  const Tensor base = logits_of(request.negative_text.empty() ? Tokens(request.text.size())
                                                              : request.negative_text);
  const Tensor shares = torch::arange(base.size(1)).unsqueeze(1) / base.size(1);
  const Tensor rise = (shares / request.sampling.cond_ramp).nan_to_num(1).clamp_max(1);
  const Tensor logits =
      base + (1 + rise * (request.sampling.cond_scale - 1)) * (logits_of(request.text) - base);
  Tokens expected = request.given;
  expected.resize(tokens.size(), kUnknownToken);
  for (int64_t cell = 0; cell < std::ssize(tokens); ++cell) {
    if (expected[cell] == kUnknownToken) {
      expected[cell] = plain_draw_token(logits.narrow(1, cell, 1), model, request.sampling,
                                        request.noise.fork("cell", cell))
                           .item<int64_t>();
    }
  }
  EXPECT_EQ(tokens, expected);
}

TEST(Lookahead, GivesTheTokensOfPlainDecodingInFewerPassesInEveryVariant) {
  for (const auto& [name, model] : tiny_variants(kGrid)) {
    SCOPED_TRACE(name);
    TokenRequest request = request_of(1, kGuided);
    const Tokens plain = alone(*model, request);
    expect_plain_draws(*model, request, plain);
    for (const std::optional<int64_t> lookahead :
         {std::optional<int64_t>(), {3}, {kMaxStepTokens}}) {
      BatchSampler sampler(std::make_shared<InferenceWeights>(*model),
                           {.sequences = 2, .prompts = 2});
      request.sampling.lookahead = lookahead;
      EXPECT_EQ(finish(sampler, request), plain);
      EXPECT_LT(sampler.passes(), kGrid.grid.cells() - (lookahead ? 1 : 0));
    }
  }
}

TEST(BatchSampler, GuidanceRisesOverItsRamp) {
  const auto model = tiny_variants(kGrid).at("zero_init");
  TokenRequest request = request_of(1, {.top_k = 0, .cond_scale = 30});
  const Tokens constant = alone(*model, request);
  request.sampling.cond_ramp = 0.7;
  const Tokens rising = alone(*model, request);
  expect_plain_draws(*model, request, rising);
  EXPECT_NE(rising, constant);
}

TEST(Lookahead, ShrinksWhereGuessesMissOrTheBatchIsLarge) {
  Lookahead lookahead;
  for (int guess = 0; guess < 200; ++guess) {
    lookahead.record(Guess::kFlatArea, true);
    lookahead.record(Guess::kNeighbour, false);
  }
  const std::array guesses{Guess::kGiven, Guess::kFlatArea, Guess::kFlatArea, Guess::kNeighbour};
  EXPECT_EQ(lookahead.best_count(guesses, 1, 12), 4);
  EXPECT_EQ(lookahead.best_count(guesses, 64, 12), 2);
}

TEST(BatchSampler, GivenTokensStayAndCostFewPassesAndANegativePromptGuides) {
  const auto model = tiny_variants(kGrid).at("zero_init");
  TokenRequest request = request_of(2, kGuided);
  request.sampling.lookahead = 1;
  request.negative_text = {9, 9, 9, 0, 0};
  request.given = to_vector(tiny_input(*model, 1).image_tokens);
  for (const int cell : {40, 41, 48}) {
    request.given[cell] = kUnknownToken;
  }
  BatchSampler sampler(std::make_shared<InferenceWeights>(*model), {.sequences = 2, .prompts = 2});
  expect_plain_draws(*model, request, finish(sampler, request));
  EXPECT_EQ(sampler.passes(), 4);
  request.given.clear();
  expect_plain_draws(*model, request, finish(sampler, request));
}

TEST(BatchSampler, APictureIsTheSameWhoeverJoinsOrLeaves) {
  const auto model = tiny_variants(kGrid).at("zero_init");
  std::vector<std::pair<TokenRequest, Tokens>> cases;
  for (int64_t number = 0; number < 6; ++number) {
    const TokenRequest request =
        request_of(number, number % 2 == 0 ? kGuided : SamplingOptions{.top_k = 0});
    cases.emplace_back(request, alone(*model, request));
  }
  const auto weights = std::make_shared<InferenceWeights>(*model);
  expect_property([&] {
    BatchSampler sampler(weights, {.sequences = 5, .prompts = 3});
    const auto moves =
        *rc::gen::container<std::vector<int>>(8, rc::gen::resize(100, rc::gen::inRange(0, 6)));
    for (size_t turn = 0; turn < moves.size() || !sampler.empty(); ++turn) {
      if (const int id = turn < moves.size() ? moves[turn] : -1; sampler.contains(id)) {
        sampler.remove(id);
      } else if (id >= 0 && sampler.has_room_for(cases[id].first)) {
        sampler.add(id, cases[id].first);
      }
      for (const auto& [id, tokens] : sampler.step()) {
        RC_ASSERT(tokens == cases[id].second);
      }
    }
  });
}

TEST(BatchSampler, OneRecordingForEachSizeServesEveryPromptAndSetting) {
  const auto model = tiny_variants(kGrid).at("skip_padding");
  for (const OpTable& table : {op_table(torch::kCPU), OpTable{.kernels = cpu_kernels()}}) {
    const OpTableScope scope(torch::kCPU, table);
    BatchSampler sampler(std::make_shared<InferenceWeights>(*model, std::nullopt),
                         {.sequences = 2, .prompts = 2});
    int recordings = 0;
    sampler.graphs().set_recorder([&](const Work& work) {
      ++recordings;
      return record_operations(work);
    });
    for (int64_t number = 0; number < 4; ++number) {
      TokenRequest request = request_of(number, number % 2 == 0 ? kGuided : SamplingOptions{});
      request.sampling.lookahead = 3;
      EXPECT_EQ(finish(sampler, request), alone(*model, request));
    }
    EXPECT_GE(sampler.graphs().graphs(), 2);
    EXPECT_LE(recordings, 4);  // of 1, 2, 4 and 8 rows
  }
}

TEST(TokenDecoder, ManyCellsAStepAgreeWithTheUncachedModelAlsoWhenThePaddingIsTrimmed) {
  const torch::NoGradGuard no_grad;
  auto models = tiny_variants(kGrid);
  models["long text"] = tiny_transformer(AttentionType::kAxialRow, kGrid,
                                         {{"text_seq_len", "40"},
                                          {"key_padding_mask", "on"},
                                          {"skip_padding", "on"},
                                          {"shift_tokens", "on"},
                                          {"rotary_emb", "on"}});
  models["long text, released"] = tiny_transformer(
      AttentionType::kFull, kGrid, {{"text_seq_len", "40"}, {"skip_padding", "on"}});
  for (const auto& [name, model] : models) {
    const auto [text, tokens] = tiny_input(*model, 2);
    text.slice(1, 3).zero_();
    EXPECT_TRUE(close(decoded_logits(std::make_shared<InferenceWeights>(*model), text, tokens),
                      model->image_logits(model->forward(text, tokens).slice(1, text.size(1))),
                      2e-5))
        << name;
  }
}

}  // namespace
}  // namespace dalle
