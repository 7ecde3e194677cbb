// The transformer's options that DALLE-pytorch lacks.

#include <torch/csrc/autograd/autograd.h>

#include "models/transformer/codebook_init.h"
#include "support/expectations.h"
#include "support/tensors.h"
#include "support/tiny_models.h"

namespace dalle {
namespace {

using torch::Tensor;

constexpr TokenSpace kTokens{.text_tokens = 20, .image_tokens = 12, .grid = {3, 4}};
constexpr int64_t kLength = 30;

std::shared_ptr<Transformer> padded_model(OptionValues more) {
  more.insert({{"skip_padding", "on"},
               {"text_seq_len", std::to_string(kLength)},
               {"depth", "4"},
               {"attn_types", "full,axial_row,axial_col,conv_like"}});
  return tiny_transformer(AttentionType::kFull, kTokens, more);
}

TinyInput captions_of_lengths(const Transformer& model, const std::vector<int64_t>& lengths) {
  TinyInput input = tiny_input(model, std::ssize(lengths));
  input.text.clamp_min_(1).mul_(torch::arange(kLength) < torch::tensor(lengths).unsqueeze(1));
  return input;
}

// Over the whole sequence, with all the logits.
Tensor plain_loss(Transformer& model, const TinyInput& input) {
  const Tensor states = model.forward(input.text, input.image_tokens);
  const Tensor targets =
      torch::where(input.text == 0, torch::arange(kLength) + kTokens.text_tokens, input.text);
  const Tensor counts = torch::constant_pad_nd(input.text != 0, {1, -1}, 1);
  const Tensor text =
      (torch::cross_entropy_loss(model.text_logits(states.slice(1, 0, kLength)).mT(), targets, {},
                                 at::Reduction::None) *
       counts)
          .mean();
  const Tensor image = torch::cross_entropy_loss(model.image_logits(states.slice(1, kLength)).mT(),
                                                 input.image_tokens);
  return (text + 7 * image) / 8;
}

TEST(SkipPadding, LeavingThePaddingOutChangesNeitherLossNorGradients) {
  for (const OptionValues& more :
       std::vector<OptionValues>{{{"shift_tokens", "on"}},
                                 {{"rotary_emb", "on"}, {"reversible", "on"}},
                                 {{"shift_tokens", "on"}, {"key_padding_mask", "on"}},
                                 {{"reversible", "on"}, {"key_padding_mask", "on"}}}) {
    const auto model = padded_model(more);
    int64_t positions = 0;
    model->set_attention([&](const Tensor& qkv, AttentionMask& mask) {
      positions = qkv.size(1);
      return plain_attention(qkv, mask);
    });
    for (const auto& [longest, kept] : {std::pair{0, 8}, {7, 8}, {8, 16}, {29, 29}, {30, 29}}) {
      const TinyInput input = captions_of_lengths(*model, {longest / 2, longest, 0});
      const auto with_gradients = [&](const Tensor& loss) {
        model->zero_grad();
        loss.backward();
        std::vector<Tensor> all{loss.view(1)};
        for (const Tensor& weight : model->parameters()) {
          all.push_back(weight.grad().flatten());
        }
        return torch::cat(all);
      };
      const Tensor expected = with_gradients(plain_loss(*model, input));
      EXPECT_TRUE(
          close(with_gradients(model->loss(input.text, input.image_tokens).total), expected, 1e-4))
          << longest;
      EXPECT_EQ(positions, kept + 1 + kTokens.grid.cells());
      const int64_t bucket = std::max(kept, 21);
      EXPECT_TRUE(close(
          with_gradients(model->loss_keeping(bucket, input.text, input.image_tokens, {}).total),
          expected, 1e-4));
    }
  }
}

TEST(CodebookInit, NearCodesStartNearEachOther) {
  const Tensor codes = torch::linspace(0, 1, kTokens.image_tokens).pow(4).unsqueeze(1);
  const auto model = tiny_transformer(AttentionType::kFull, kTokens, {{"dim", "256"}});
  init_from_codebook(*model, codes, /*seed=*/0);
  for (const char* name : {"image_embedding.weight", "image_head.weight"}) {
    const Tensor rows = model->named_parameters()[name];
    EXPECT_GT(torch::cosine_similarity(rows[0], rows[2], 0).item<double>(), 0.99);
    EXPECT_LT(torch::cosine_similarity(rows[0], rows[-1], 0).item<double>(), 0.1);
  }
  init_from_codebook(*model, torch::zeros_like(codes), /*seed=*/0);
  const TinyInput input = tiny_input(*model, 1);
  EXPECT_TRUE(model->loss(input.text, input.image_tokens).total.isfinite().item<bool>());
}

// In a model whose blocks are silent, a state shows which token went in.
TEST(TokenNoise, ReplacesHalfItsShareOfTheInputsOnAverageAndOnlyInTraining) {
  const torch::NoGradGuard no_grad;
  const TokenSpace tokens{.text_tokens = 20, .image_tokens = 500, .grid = {10, 10}};
  const auto model =
      tiny_transformer(AttentionType::kFull, tokens, {{"zero_init", "on"}, {"token_noise", "0.4"}});
  const auto [text, cells] = tiny_input(*model, 200);
  const Tensor clean = model->forward(text, cells);
  const Tensor shares = (model->forward(text, cells, NoiseKey{.seed = 1}) != clean)
                            .any(2)
                            .slice(1, text.size(1) + 1)
                            .to(torch::kFloat)
                            .mean(1);
  EXPECT_NEAR(shares.mean().item<double>(), 0.2, 0.03);
  EXPECT_LT(shares.min().item<double>(), 0.03);
  EXPECT_GT(shares.max().item<double>(), 0.35);
  EXPECT_TRUE(clean.equal(model->forward(text, cells)));
}

TEST(SkipPadding, NoCellDependsOnAHiddenPosition) {
  for (const char* skips : {"by a channel", "by a mask", "off"}) {
    OptionValues more{{"skip_padding", skips == std::string("off") ? "off" : "on"},
                      {"shift_tokens", "on"}};
    if (skips == std::string("by a mask")) {
      more["key_padding_mask"] = "on";
    }
    const auto model = padded_model(more);
    const TinyInput input = captions_of_lengths(*model, {3});
    const auto cells = [&] {
      return model->forward(input.text, input.image_tokens).slice(1, kLength);
    };
    const Tensor before = cells();
    model->named_parameters()["text_positions"].detach().slice(0, 4, kLength).normal_();
    EXPECT_EQ(cells().equal(before), skips != std::string("off"));
  }
}

TEST(SkipPadding, WithAMaskEveryChannelOfAHeadLearns) {
  for (const bool masks : {true, false}) {
    const auto model =
        padded_model(masks ? OptionValues{{"key_padding_mask", "on"}} : OptionValues{});
    const TinyInput input = captions_of_lengths(*model, {3});
    model->loss(input.text, input.image_tokens).total.backward();
    const Tensor grad = model->named_parameters()["layers.0.attention.input.weight"].grad();
    EXPECT_EQ((grad != 0).any(1).all().item<bool>(), masks);
  }
}

TEST(SkipPadding, AnAttentionFunctionThatIgnoresTheMaskIsAnError) {
  const auto model = padded_model({{"key_padding_mask", "on"}});
  model->set_attention(
      [](const Tensor& qkv, AttentionMask&) { return dense_attention(qkv, true); });
  const TinyInput input = captions_of_lengths(*model, {3});
  EXPECT_THROW(model->loss(input.text, input.image_tokens), c10::Error);
}

TEST(ZeroInit, TheLayersStartAsTheIdentityAndStillLearn) {
  for (const bool sandwich : {false, true}) {
    const auto model = make_transformer(
        {.dim = 16, .text_seq_len = 5, .sandwich_norm = sandwich, .zero_init = true}, kTokens, 0);
    const Tensor x = torch::randn({1, 9, 16});
    const Tensor y = model->run_layers(x, model->whole());
    EXPECT_TRUE(close(y, torch::layer_norm(x, {16}), 1e-5));
    const std::string name = sandwich ? "output_norm.weight" : "output.weight";
    const Tensor weight = model->named_parameters()["layers.0.attention." + name];
    EXPECT_GT(torch::autograd::grad({y[0][8][0]}, {weight})[0].abs().max().item<double>(), 1e-3);
  }
}

TEST(QkNorm, TheScaleOfQueriesAndKeysHasNoEffect) {
  for (const char* normalises : {"on", "off"}) {
    const auto model = tiny_transformer(AttentionType::kFull, kTokens, {{"qk_norm", normalises}});
    const auto [text, image_tokens] = tiny_input(*model, 1);
    const Tensor before = model->forward(text, image_tokens);
    model->named_parameters()["layers.0.attention.input.weight"].detach().slice(0, 0, 24).mul_(9);
    const bool same = close(model->forward(text, image_tokens), before, 1e-3);
    EXPECT_EQ(same, parse_switch(normalises));
  }
}

TEST(ConvWindow, AnElevenCellWindowReachesFiveEachWay) {
  const ConvWindow window =
      TransformerOptions{.conv_window = ConvPlacement::kCentred, .conv_kernel_size = 11}.window();
  EXPECT_EQ(std::tuple(window.above, window.left, window.right), std::tuple(5, 5, 5));
  expect_refused(
      [] {
        TransformerOptions{.conv_window = ConvPlacement::kCentred, .conv_kernel_size = 4}.window();
      },
      "odd");
}

TEST(CountParameters, AgreesWithEveryVariant) {
  for (const auto& [name, model] : tiny_variants()) {
    int64_t count = 0;
    for (const Tensor& weight : model->parameters()) {
      count += weight.numel();
    }
    EXPECT_EQ(count_parameters(model->options(), model->tokens()), count) << name;
  }
}

}  // namespace
}  // namespace dalle
