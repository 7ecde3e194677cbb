// train_vae's models other than dvae, and their losses.

#include <gmock/gmock.h>

#include "checkpoint/open.h"
#include "models/vae/openai_vae.h"
#include "support/expectations.h"
#include "support/tensors.h"
#include "train/evaluation/tokenizer_score.h"
#include "train/tasks/adversarial_loss.h"
#include "train/training_fixture.h"

namespace dalle {
namespace {

using torch::Tensor;

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest's way to give a fixture parameters
class Tokenizers : public Training, public testing::WithParamInterface<const char*> {};

TEST_P(Tokenizers, ResumeBitForBitAndFeedTheTransformer) {
  const std::string name = GetParam();
  const OptionValues source{{"image_folder", data()}, {"lpips_path", test_data("judges/lpips")}};
  TrainVaeOptions options = vae_options(name, 14);
  declared(options).assign(source);
  declared(options).assign({{"model", name},
                            {"network", name == "vqgan" ? "taming" : "light"},
                            {"precision", name.starts_with('e') ? "fp16" : "fp32"},
                            {"hidden_dim", name == "vqgan" ? "32" : "8"},
                            {"ch_mult", "1,1,1"},
                            {"num_res_blocks", "1"},
                            {"z_channels", "8"},
                            {"dropout", "0.1"},
                            {"quant_ema_decay", "0.5"},
                            {"disc_start", "3"},
                            {"disc_dim", "4"}});
  expect_resume_is_exact(options, options_from<TrainVaeOptions>(source), train_vae, "vae");
  EXPECT_EQ(series(name, "vae", "discriminator_loss").size(), name.ends_with("gan") ? 11U : 0U);
  EXPECT_EQ(series(name, "vae", "lpips_loss").size(), name.ends_with("gan") ? 14U : 0U);

  TrainDalleOptions transformer = dalle_options("transformer", 2);
  transformer.vae_path = scratch_ / name / "vae.safetensors";
  const auto folders = generate({.dalle_path = train_dalle(transformer).checkpoint,
                                 .text = "a red circle",
                                 .num_images = 1,
                                 .outputs_dir = scratch_ / "outputs",
                                 .runtime = {.device = "cpu"}});
  EXPECT_TRUE(std::filesystem::exists(folders.at(0) / "0.png"));
}

INSTANTIATE_TEST_SUITE_P(Models, Tokenizers,
                         testing::Values("vqvae", "evqvae", "gvqvae", "vqgan", "evqgan", "gvqgan",
                                         "vqvae2", "fsq", "openai"),
                         [](const auto& test) { return test.param; });

TEST_F(Training, AnImportedVqganTrainsFurtherUnderANameThatFits) {
  TrainVaeOptions options{.image_folder = data(),
                          .training = {.batch_size = 2, .schedule = {.learning_rate = 0}},
                          .runtime = {.device = "cpu"}};
  declared(options).assign({{"init_from", test_data("reference/taming_gumbel.ckpt")},
                            {"output_dir", scratch_ / "run"},
                            {"max_steps", "1"},
                            {"image_size", "16"}});
  options.model_name = "fsq";
  expect_refused([&] { train_vae(options); }, "--model is gvqvae");
  options.model_name = "dvae";
  const Checkpoint tuned = Checkpoint::read(train_vae(options).checkpoint);
  EXPECT_EQ(tuned.values("run")["model"], "gvqvae");
  const std::string name = "image_tokenizer.codebook";
  EXPECT_TRUE(tuned.tensor(name).equal(open_checkpoint(options.training.init_from).tensor(name)));
}

TEST_F(Training, OpenAisOwnWeightsTrainFurther) {
  TrainVaeOptions options{.image_folder = data(), .runtime = {.device = "cpu"}};
  declared(options).assign({{"init_from", test_data("foreign/openai_encoder.pkl")},
                            {"output_dir", scratch_ / "run"},
                            {"max_steps", "30"},
                            {"batch_size", "10"},
                            {"log_every", "1"},
                            {"image_size", "16"}});
  const Checkpoint tuned = Checkpoint::read(train_vae(options).checkpoint);
  EXPECT_EQ(tuned.values("run")["model"], "openai");
  EXPECT_LT(series("run", "vae").back(), series("run", "vae").front() - 0.05);
}

TEST(OpenAiVae, TrainsTheDecoderThatItsTokensLaterGoThrough) {
  torch::manual_seed(0);
  const OpenAiVaeOptions options{
      .image_size = 16, .num_tokens = 9, .encoder_dim = 8, .decoder_dim = 12, .emb_dim = 5};
  OpenAiVae model(options);
  EXPECT_EQ(footprint_of(options, {}).parameters, count_values(model));
  // So that no draw can pick another token than the likeliest.
  model.named_parameters()["encoder.output.weight"].detach().mul_(1e6);
  const Tensor pixels = torch::rand({2, 3, 16, 16});
  const VaeLoss loss = model.loss(pixels, {}, /*temperature=*/1, {});
  EXPECT_TRUE(close(loss.decoded.clamp(0, 1), model.decode(model.encode(pixels)), 1e-5));
}

TEST_F(Training, FineTuningKeepsTheCodesThatItNeverUses) {
  TrainVaeOptions options = vae_options("first", 1);
  declared(options).assign(
      {{"model", "vqvae2"}, {"network", "light"}, {"ch_mult", "1,1"}, {"num_tokens", "4096"}});
  const std::filesystem::path first = train_vae(options).checkpoint;
  options = {.image_folder = data(), .training = vae_options("second", 9).training};
  declared(options).assign({{"init_from", first}, {"quant_ema_decay", "0.5"}, {"device", "cpu"}});
  const Checkpoint tuned = Checkpoint::read(train_vae(options).checkpoint);
  EXPECT_EQ(tuned.values("run")["model"], "vqvae2");
  const std::string name = "image_tokenizer.codebook";
  const Tensor kept = tuned.tensor(name).isclose(Checkpoint::read(first).tensor(name)).all(1);
  EXPECT_GT(kept.sum().item<int64_t>(), 2048);
}

TEST(CodebookUpdater, CodesMoveToTheMeansOfTheirFeaturesAndDeadOnesReturn) {
  const Tensor features = torch::tensor({1.0, 3.0, 10.0, 12.0}).view({4, 1});
  for (const double revive_below : {0.0, 0.1}) {
    const Tensor codebook = torch::tensor({0.0, 9.0, 500.0}).view({3, 1});
    CodebookUpdater updater(
        codebook, {.quant_ema = true, .quant_ema_decay = 0.5, .revive_below = revive_below},
        /*trained=*/true);
    const auto update = [&](const Tensor& seen) {
      updater.observe({.features = seen, .tokens = torch::tensor({0, 0, 1, 1})});
      updater.collect({});
      updater.update();
    };
    for (int step = 0; step < 20; ++step) {
      update(features);
    }
    update(features * NAN);
    EXPECT_TRUE(close(codebook.slice(0, 0, 2), torch::tensor({{2.0}, {11.0}}), 1e-3));
    EXPECT_EQ(codebook[2].item<double>() < 13, revive_below > 0);
  }
}

TEST(AdversarialLoss, BalancesTheGradientsAndKeepsTheModelsApart) {
  torch::manual_seed(0);
  const Discriminator discriminator({.disc_dim = 4}, {.image_size = 8, .channels = 3});
  const Tensor pixels = torch::rand({2, 3, 8, 8});
  const Tensor weight = torch::rand({3, 8, 8}).requires_grad_();
  const Tensor decoded = pixels * weight;
  const Tensor error = torch::l1_loss(decoded, pixels);
  const AdversarialLoss loss = adversarial_loss(
      discriminator,
      {.pixels = pixels, .decoded = decoded, .reconstruction_loss = error, .last_weight = weight});
  const auto norm_after = [&](const Tensor& term) {
    weight.mutable_grad() = torch::zeros_like(weight);
    term.backward({}, /*retain_graph=*/true);
    return weight.grad().norm().item<double>();
  };
  EXPECT_NEAR(norm_after(loss.adaptive_weight * loss.generator) / norm_after(error), 1, 0.05);
  EXPECT_FALSE(discriminator.parameters()[0].grad().defined());
  EXPECT_EQ(norm_after(loss.discriminator), 0);
  EXPECT_GT(discriminator.parameters()[0].grad().norm().item<double>(), 0);
}

TEST(TokenizerScore, WarnsOnlyOfACodebookThatCouldHaveBeenUsed) {
  const auto warning = [](int64_t size, int64_t used) {
    TokenizerScore score(size, nullptr);
    const Tensor pixels = torch::rand({1, 3, 4, 4});
    score.add(pixels, torch::arange(1024) % used, pixels);
    return score.warning().value_or("");
  };
  EXPECT_THAT(warning(256, 15), testing::HasSubstr("only 15 of its 256"));
  EXPECT_EQ(warning(256, 200), "");
  EXPECT_EQ(warning(65536, 200), "");
}

TEST(Annealing, ThePapersSchedulesAreCosines) {
  const AnnealingOptions paper{
      .temp_min = 1.0 / 16, .temp_anneal_steps = 150, .kl_warmup_steps = 6};
  EXPECT_DOUBLE_EQ(paper.temperature_at(0), 1);
  EXPECT_DOUBLE_EQ(paper.temperature_at(50), 1.0 / 16 + 0.75 * 15 / 16);
  EXPECT_DOUBLE_EQ(paper.temperature_at(999), 1.0 / 16);
  EXPECT_DOUBLE_EQ(paper.kl_factor_at(0), 0);
  EXPECT_NEAR(paper.kl_factor_at(2), 0.25, 1e-12);
  EXPECT_DOUBLE_EQ(paper.kl_factor_at(999), 1);
}

}  // namespace
}  // namespace dalle
