// The options that save memory change nothing else, and the plan counts what is built.

#include "runtime/memory.h"

#include <ranges>

#include "checkpoint/models.h"
#include "cli/commands.h"
#include "support/expectations.h"
#include "support/tensors.h"
#include "text/byte_bpe.h"
#include "train/loop/gradient_sum.h"
#include "train/loop/memory_plan.h"
#include "train/training_fixture.h"
#include "train/two_ranks.h"

namespace dalle {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using torch::Tensor;

struct Chain : torch::nn::Module {
  explicit Chain(int64_t values) {
    for (const char* name : {"a", "b", "c", "d"}) {
      register_parameter(name, torch::ones({values}));
    }
  }
};

TEST(GradientSum, SendsBucketsDuringTheLastBackwardPassOnly) {
  on_two_ranks([](const Ranks& ranks) {
    const Chain model(8);
    GradientSum sum(model, ranks, /*bucket_bytes=*/32);
    std::vector<size_t> sent_before_the_end;
    const auto backward = [&] {
      Tensor x = torch::full({8}, ranks.rank() + 1.0, torch::requires_grad()) * 1;
      x.register_hook([&](const Tensor&) { sent_before_the_end.push_back(sum.buckets_sent()); });
      // The first weight is not reached.
      for (const Tensor& weight : model.parameters() | std::views::drop(1)) {
        x = x * weight;
      }
      x.sum().backward();
    };
    backward();
    sum.overlap_with(backward);
    EXPECT_THAT(sent_before_the_end, testing::ElementsAre(0, 3));
    EXPECT_TRUE(close(model.parameters()[0].grad(), torch::zeros(8), 0));
    EXPECT_TRUE(close(model.parameters()[3].grad(), torch::full({8}, 2 * (1 + 2)), 0));
  });
}

double state_share(OptimizerKind kind, const StatePlacement& placement) {
  constexpr int64_t kValues = 1 << 16;
  const Chain model(kValues);
  const int64_t bytes = peak_tensor_bytes([&] {
    const Optimizer optimizer(model, {.optimizer = kind}, false, "optimizer.", placement);
  });
  return static_cast<double>(bytes) / (4 * kValues * 2 * sizeof(float));
}

TEST(OptimizerState, ShrinksAsEachOptionSays) {
  const Scratch scratch;
  EXPECT_NEAR(state_share(OptimizerKind::kAdamW, {}), 1, 0.01);
  EXPECT_NEAR(state_share(OptimizerKind::kAdamW8Bit, {}), 0.25, 0.01);
  EXPECT_NEAR(state_share(OptimizerKind::kAdamW, {.offload_folder = scratch.path()}), 0, 0.01);
  on_two_ranks([](const Ranks& ranks) {
    EXPECT_NEAR(state_share(OptimizerKind::kAdamW, {.shared_among = &ranks}), 0.5, 0.01);
  });
}

TEST(MomentIn8Bits, KeepsSmallValuesAndLeavesReadOnesUnchanged) {
  constexpr int64_t kValues = 5000;  // not whole blocks
  torch::manual_seed(0);
  const Tensor values = torch::randn(kValues) * torch::rand(kValues).mul(-3).exp();
  for (const Moment::Kind kind : {Moment::Kind::kMean, Moment::Kind::kSquare}) {
    const bool squares = kind == Moment::Kind::kSquare;
    const Moment moment(values, kind, {.in_8_bits = true});
    moment.write(0, squares ? values.square() : values, Moment::rounding_at(torch::tensor(1)));
    const Tensor first = moment.read(0, kValues);
    const Tensor error = squares ? first.sqrt() / values.abs() - 1 : first / values - 1;
    EXPECT_LT(error.abs().median().item<double>(), 0.03);
    for (int step = 2; step < 50; ++step) {
      moment.write(0, moment.read(0, kValues), Moment::rounding_at(torch::tensor(step)));
    }
    EXPECT_TRUE(close(moment.read(0, kValues), first, 0));
  }
}

TEST(MomentIn8Bits, AddsUpChangesFarBelowOneCode) {
  Tensor decay = torch::full({4096}, 0.999);
  decay.view({-1, Moment::kBlock}).select(1, 0).fill_(1);  // holds each block's scale
  const Moment moment(decay, Moment::Kind::kSquare, {.in_8_bits = true});
  moment.write(0, torch::ones(4096), Moment::rounding_at(torch::tensor(0)));
  for (int step = 1; step <= 1000; ++step) {
    moment.write(0, moment.read(0, 4096) * decay, Moment::rounding_at(torch::tensor(step)));
  }
  EXPECT_NEAR(moment.read(0, 4096).median().item<double>(), std::pow(0.999, 1000), 0.03);
}

class MemoryOptions : public Training {
 protected:
  // Wide enough for its matrices to be quantised and offloaded.
  TrainDalleOptions wide(const std::string& run, const OptionValues& values) const {
    TrainDalleOptions options = dalle_options(run, 14);
    declared(options).assign({{"dim", "40"}, {"learning_rate", "0.003"}, {"ff_dropout", "0.2"}});
    declared(options).assign(values);
    return options;
  }

  std::vector<double> losses(const std::string& run, const OptionValues& values) const {
    train_dalle(wide(run, values));
    return series(run, "dalle");
  }
};

TEST_F(MemoryOptions, OffloadingChangesNoLossAndKeepsLess) {
  for (const char* kind : {"adamw", "adamw8bit"}) {
    EXPECT_THAT(
        losses(concat(kind, "_offloaded"), {{"optimizer", kind}, {"offload_optimizer", "true"}}),
        Pointwise(DoubleNear(1e-6), losses(kind, {{"optimizer", kind}})));
  }
  const auto peak = [&](const char* offloads) {
    return peak_tensor_bytes([&] {
      losses(offloads, {{"offload_optimizer", offloads}, {"eval_every", "0"}, {"dim", "128"}});
    });
  };
  EXPECT_LT(peak("true"), peak("false"));
}

TEST_F(MemoryOptions, RecomputingChangesNoLossAndKeepsLess) {
  EXPECT_THAT(losses("recomputed", {{"activation_checkpointing", "true"}}),
              Pointwise(DoubleNear(1e-5), losses("kept", {})));
  for (const char* model : {"dvae", "vqvae", "openai"}) {
    std::map<std::string, int64_t> peaks;
    for (const char* recomputes : {"false", "true"}) {
      TrainVaeOptions options = vae_options(concat(model, recomputes), 3);
      declared(options).assign({{"model", model},
                                {"hidden_dim", "32"},
                                {"image_size", "32"},
                                {"ch_mult", "1,1"},
                                {"eval_every", "0"},
                                {"batch_size", "10"},
                                {"activation_checkpointing", recomputes}});
      peaks[recomputes] = peak_tensor_bytes([&] { train_vae(options); });
    }
    EXPECT_THAT(series(concat(model, "true"), "vae"),
                Pointwise(DoubleNear(1e-5), series(concat(model, "false"), "vae")));
    EXPECT_LT(peaks["true"], peaks["false"]) << model;
  }
}

TEST_F(MemoryOptions, EightBitsFollowAdamAndARunMayChangeBetweenThem) {
  const std::vector<double> exact = losses("exact", {});
  const std::vector<double> narrow = losses("narrow", {{"optimizer", "adamw8bit"}});
  EXPECT_THAT(narrow, Pointwise(DoubleNear(0.02), exact));
  EXPECT_NE(narrow, exact);
  losses("mixed", {{"max_steps", "5"}});
  losses("mixed", {{"max_steps", "10"}, {"resume", "true"}, {"optimizer", "adamw8bit"}});
  TrainDalleOptions back = wide("mixed", {{"resume", "true"}});
  back.given = {"optimizer"};
  EXPECT_TRUE(Checkpoint::read(train_dalle(back).checkpoint)
                  .has_tensor("optimizer.first_moment.text_head.weight"));
  EXPECT_THAT(series("mixed", "dalle"), Pointwise(DoubleNear(0.02), exact));
  expect_refused([&] { losses("mixed", {{"resume", "true"}, {"optimizer", "muon"}}); },
                 "cannot change to muon");
}

TEST_F(MemoryOptions, AllTogetherResumeBitForBit) {
  expect_resume_is_exact(wide("run", {{"optimizer", "adamw8bit"},
                                      {"offload_optimizer", "true"},
                                      {"activation_checkpointing", "true"}}),
                         {.image_text_folder = data()}, train_dalle, "dalle");
}

TEST_F(MemoryOptions, AModelTooLargeForTheMachineIsPlannedButNotBuilt) {
  TrainDalleOptions options =
      wide("run", {{"dim", "32768"}, {"depth", "512"}, {"dry_run", "true"}});
  testing::internal::CaptureStdout();
  train_dalle(options);
  EXPECT_THAT(testing::internal::GetCapturedStdout(), testing::ContainsRegex("rank: +[0-9.]+ TB"));
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "run"));
  options.training.scaling.dry_run = false;
  expect_refused([&] { train_dalle(options); }, "--activation_checkpointing");
}

TEST_F(MemoryOptions, ACheckpointCannotAskForMoreThanItHolds) {
  Checkpoint checkpoint = Checkpoint::read(test_data("format_1/dalle.safetensors"));
  for (const auto& [key, name] :
       {std::pair{"transformer", "dim"}, {"image_tokenizer", "hidden_dim"}}) {
    OptionValues settings = checkpoint.values(key);
    settings[name] = "8192";
    checkpoint.put_values(key, settings);
    expect_refused([&] { load_dalle(checkpoint); }, "its settings describe");
  }
}

TEST(OutOfMemory, NamesTheFlagsToTry) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(cli::run_command(
                [](const cli::Arguments&) { return torch::empty(1LL << 55).item<int>(); }, {}),
            1);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(std::string(kMemoryAdvice)));
}

TEST(MemoryPlan, EveryRankOnAMachinePinsItsOwnState) {
  PlannedRun run{.footprint = {.parameters = 1e9}, .runtime = {.device = torch::kCUDA}, .ranks = 8};
  const MemoryPlan plain = plan_memory(run);
  EXPECT_EQ(plain.host(8), plain.host(1));

  run.options.scaling.offload_optimizer = true;
  const MemoryPlan offloaded = plan_memory(run);
  EXPECT_EQ(offloaded.optimizer, 0);
  EXPECT_GE(offloaded.host(8) - plain.host(8), 8 * plain.optimizer);
}

TEST(Footprint, CountsTheParametersThatAreBuilt) {
  for (const int64_t blocks : {0, 2}) {
    const DiscreteVaeOptions options{.transparent = true,
                                     .num_tokens = 9,
                                     .num_resnet_blocks = blocks,
                                     .emb_dim = 5,
                                     .hidden_dim = 7};
    EXPECT_EQ(footprint_of(options, {}).parameters, count_values(DiscreteVae(options)));
  }
  for (const QuantiserType& type : quantiser_types()) {
    const char* quantiser = type.name;
    for (const char* network : {"taming", "light"}) {
      const auto options = options_from<VqganOptions>({{"quantiser", quantiser},
                                                       {"network", network},
                                                       {"hidden_dim", "32"},
                                                       {"ch_mult", "1,2,3"},
                                                       {"attn_levels", "1"},
                                                       {"num_tokens", "16"},
                                                       {"fsq_levels", "2,8"},
                                                       {"emb_dim", "5"},
                                                       {"z_channels", "6"},
                                                       {"decoder_res_blocks", "3"},
                                                       {"two_scales", "true"},
                                                       {"logit_laplace", "true"}});
      EXPECT_EQ(footprint_of(options, {}).parameters, count_values(Vqgan(options)))
          << quantiser << network;
    }
  }
  const ImageGeometry pictures{.image_size = 64, .channels = 3};
  EXPECT_EQ(footprint_of(DiscriminatorShape{}, pictures).parameters,
            count_values(Discriminator({}, pictures)));
  const auto tokenizer = std::make_shared<ByteBpe>(std::vector<ByteBpe::Pair>{});
  const ClipOptions clip{.text = {.dim = 8, .ff_dim = 5}, .image = {.dim = 12}};
  EXPECT_EQ(footprint_of(clip, Clip::count_ids(*tokenizer), false).parameters,
            count_values(Clip(clip, tokenizer)));
}

}  // namespace
}  // namespace dalle
