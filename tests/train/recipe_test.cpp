// Muon, the weight average, BPE dropout, timed schedules and fine-tuning.

#include <torch/nn/modules/linear.h>

#include "support/expectations.h"
#include "support/tensors.h"
#include "text/byte_bpe.h"
#include "train/training_fixture.h"

namespace dalle {
namespace {

using torch::Tensor;

constexpr const char* kHead = "transformer.image_head.weight";

TEST_F(Training, TheWholeRecipeResumesBitForBit) {
  shapes::write_data_set(scratch_ / "prior", 7, 1);
  const OptionValues source{{"image_text_folder", data()}, {"prior_folder", scratch_ / "prior"}};
  for (const char* precision : {"fp32", "bf16", "fp16"}) {
    TrainDalleOptions options = dalle_options(precision, 14);
    declared(options).assign(source);
    declared(options).assign({{"precision", precision},
                              {"attn_types", "axial_row,full"},
                              {"text_seq_len", "40"},
                              {"qk_norm", "on"},
                              {"zero_init", "on"},
                              {"skip_padding", "on"},
                              {"optimizer", "muon"},
                              {"ema_decay", "0.9"},
                              {"bpe_dropout", "0.2"},
                              {"word_dropout", "0.2"},
                              {"token_noise", "0.3"},
                              {"random_flip", "on"},
                              {"pooled_text", "on"},
                              {"codebook_init", "on"},
                              {"eval_every", "4"}});
    expect_resume_is_exact(options, options_from<TrainDalleOptions>(source), train_dalle, "dalle");
  }
}

TEST_F(Training, AModelOfTheFirstReleaseCannotGainNewWeights) {
  const OptionValues pooled{{"init_from", test_data("format_1/dalle.safetensors")},
                            {"output_dir", scratch_ / "run"},
                            {"synthetic_data", "on"},
                            {"pooled_text", "on"}};
  expect_refused([&] { train_dalle(options_from<TrainDalleOptions>(pooled)); },
                 "--pooled_text is false in the checkpoint");
}

TEST(Muon, AnUpdateHasTheGradientsDirectionsAtAboutOneSize) {
  for (const auto& [inputs, outputs] : {std::pair{40, 16}, {16, 40}}) {
    torch::manual_seed(0);
    torch::nn::Module model;
    const Tensor weight =
        model.register_module("layer", torch::nn::Linear(inputs, outputs))->weight;
    Optimizer optimizer(model, {.optimizer = OptimizerKind::kMuon}, /*scales_loss=*/false);
    const auto [left, unused, right] = torch::linalg_svd(torch::randn({outputs, inputs}), false);
    const Tensor before = weight.detach().clone();
    weight.mutable_grad() = (left * torch::logspace(0, -1.5, 16)).mm(right);
    optimizer.step(0.01);
    const Tensor update = left.t().mm(before - weight).mm(right.t()) / (0.01 * 0.2 * std::sqrt(40));
    EXPECT_TRUE(close(update, update.diagonal().diag(), 1e-3));
    EXPECT_TRUE(close(update.diagonal(), torch::full({16}, 0.95), 0.3));

    const Tensor after = weight.detach().clone();
    weight.mutable_grad() = torch::full_like(weight, INFINITY);
    optimizer.step(0.01);
    EXPECT_TRUE(weight.equal(after));
  }
}

TEST(Muon, GradientsTooSmallToSquareStayFinite) {
  for (const double size : {0.0, 1e-30, 1e-23, 1e-20, 1e-19, 1e-15}) {
    EXPECT_LT(orthogonalised(torch::full({1, 64, 64}, size)).abs().max().item<double>(), 1) << size;
  }
}

TEST_F(Training, TheAverageIsSavedAsTheModelAndDoesNotChangeTheTraining) {
  TrainDalleOptions options = dalle_options("run", 1);
  const Tensor plain =
      Checkpoint::read(train_dalle(dalle_options("plain", 2)).checkpoint).tensor(kHead);
  declared(options).assign({{"ema_decay", "0.125"}, {"resume", "on"}});
  const Tensor first = Checkpoint::read(train_dalle(options).checkpoint).tensor(kHead);
  options.training.max_steps = 2;
  const Checkpoint second = Checkpoint::read(train_dalle(options).checkpoint);
  EXPECT_TRUE(second.tensor("unaveraged.image_head.weight").equal(plain));
  EXPECT_TRUE(close(second.tensor(kHead), 0.125 * first + 0.875 * plain, 1e-7));
  EXPECT_FALSE(close(second.tensor(kHead), plain, 1e-5));
}

TEST(BpeDropout, GivesSmallerPiecesOfTheSameText) {
  const std::string text = "a red circle at the top left";
  const ByteBpe tokenizer = learn_byte_bpe({text, text}, 1000);
  RandomStream random(0, "test");
  const auto pieces = [&](double rate) {
    const auto ids = tokenizer.encode_with_dropout(text, {.rate = rate, .random = &random});
    EXPECT_EQ(tokenizer.decode(ids), text);
    return ids.size();
  };
  EXPECT_EQ(pieces(0), 7U);
  EXPECT_THAT(pieces(0.3), testing::AllOf(testing::Gt(7U), testing::Lt(text.size())));
  EXPECT_EQ(pieces(1), text.size() + 1);
}

TEST_F(Training, ATimedScheduleCountsFromTheRunsStart) {
  const ScheduleOptions schedule{.learning_rate = 2,
                                 .lr_schedule = ScheduleShape::kLinear,
                                 .final_lr_ratio = 0,
                                 .schedule_by_time = true};
  EXPECT_DOUBLE_EQ(schedule.learning_rate_at(12345, 0.25), 1.5);

  TrainVaeOptions options = vae_options("run", 1);
  options.training.max_steps.reset();
  declared(options).assign(
      {{"schedule_by_time", "on"}, {"lr_schedule", "linear"}, {"resume", "on"}});
  expect_refused([&] { train_vae(options); }, "needs --max_time");
  options.training.max_time = 1;
  const TrainResult result = train_vae(options);
  EXPECT_GE(std::stod(Checkpoint::read(result.checkpoint).values("position")["seconds"]), 1);
  options.training.max_time.reset();
  EXPECT_EQ(train_vae(options).step, result.step);
  options.training.max_time = 1000;
  options.training.max_steps = result.step + 2;
  EXPECT_EQ(train_vae(options).step, result.step + 2);
}

TEST_F(Training, InitFromTakesOnlyTheWeights) {
  TrainDalleOptions options = dalle_options("tuned", 2);
  const std::filesystem::path source = train_dalle(dalle_options("run", 3)).checkpoint;
  options.dalle_path = source;
  expect_refused([&] { train_dalle(options); }, "--init_from");
  declared(options).assign({{"init_from", source}, {"seed", "7"}, {"learning_rate", "0"}});
  expect_refused([&] { train_dalle(options); }, "Keep one");
  options.dalle_path.clear();
  const Checkpoint tuned = Checkpoint::read(train_dalle(options).checkpoint);
  EXPECT_EQ(tuned.tensor("optimizer.applied_steps").item<int64_t>(), 2);
  EXPECT_TRUE(tuned.tensor(kHead).equal(Checkpoint::read(source).tensor(kHead)));

  TrainVaeOptions tokenizer = vae_options("tuned", 1);
  declared(tokenizer).assign({{"init_from", source}, {"learning_rate", "0"}});
  const std::string name = "image_tokenizer.codebook";
  EXPECT_TRUE(
      Checkpoint::read(train_vae(tokenizer).checkpoint).tensor(name).equal(tuned.tensor(name)));
}

TEST_F(Training, APriorIsLearnedByItsWeight) {
  shapes::write_data_set(scratch_ / "prior", 7, 1);
  const auto head = [&](const std::string& weight) {
    TrainDalleOptions options = dalle_options("run" + weight, 3);
    if (!weight.empty()) {
      declared(options).assign({{"prior_folder", scratch_ / "prior"}, {"prior_weight", weight}});
    }
    return Checkpoint::read(train_dalle(options).checkpoint).tensor(kHead);
  };
  const Tensor without = head("");
  EXPECT_TRUE(head("0").equal(without));
  EXPECT_FALSE(close(head("1"), without, 1e-4));
}

}  // namespace
}  // namespace dalle
