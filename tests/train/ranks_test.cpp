// Several processes learn what one does.

#include "image/codec.h"
#include "train/several_ranks.h"
#include "train/tasks/train_clip.h"

namespace dalle {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr int64_t kSteps = 20;

class RanksAgree : public SeveralRanks {
 protected:
  // Of 5 samples, so that neither 2 nor 3 ranks have equal shares.
  void expect_same_losses(const Words& trainer, const std::string& kind, const std::string& flags) {
    const std::string common = "--batch_size 5 --eval_every 10 " + flags;
    finish(trainer, "one", common);
    ASSERT_EQ(std::ssize(series("one", kind)), kSteps);
    for (const char* ranks : {"2", "2 --shard_optimizer", "3", "3 --shard_optimizer"}) {
      const std::string output = finish(trainer, ranks, concat(common, " --processes ", ranks));
      EXPECT_EQ(output.find("keeps the optimizer's state for") != std::string::npos,
                std::string_view(ranks).ends_with("optimizer"));
      expect_as_one(ranks, kind);
    }
  }

  void expect_as_one(const std::string& run, const std::string& kind) const {
    EXPECT_THAT(series(run, kind), Pointwise(DoubleNear(1e-4), series("one", kind))) << run;
    // Adam would hide gradients that are all too large.
    const double norm = series("one", kind, "grad_norm").at(0);
    EXPECT_NEAR(series(run, kind, "grad_norm").at(0), norm, 1e-4 * norm) << run;
  }

  Words transformer() const { return command("train_dalle", dalle_options("", kSteps)); }
  Words tokenizer() const { return command("train_vae", vae_options("", kSteps)); }
};

TEST_F(RanksAgree, OnAFolderWithABadFile) {
  scratch_.write("data/7.png", "broken");
  expect_same_losses(transformer(), "dalle", "--learning_rate 0.003 --ga_steps 2");
  EXPECT_THAT(contents(scratch_ / "3/logs/dalle/skipped.jsonl"), HasSubstr("7.png"));
}

TEST_F(RanksAgree, OnATokenCache) {
  expect_same_losses(transformer(), "dalle", "--learning_rate 0.003 --resize_ratio 1");
  EXPECT_TRUE(is_token_cache(scratch_ / "3/logs/dalle/token_cache"));
}

TEST_F(RanksAgree, OnBatchesOfSeveralShapes) {
  for (int index = 0; index < 4; ++index) {
    write_png(data() / concat(index, ".png"), Image::filled(30, 18, 3, 60 * index));
  }
  expect_same_losses(transformer(), "dalle", "--rotary_emb --aspect_buckets 3:2 --random_flip");
}

TEST_F(RanksAgree, OnTheDiscreteVaeWithItsKlTerm) {
  expect_same_losses(tokenizer(), "vae", "--kl_loss_weight 0.01");
}

TEST_F(RanksAgree, OnAnAveragedCodebookAndADiscriminator) {
  const std::string flags =
      "--max_steps 14 --batch_size 5 --ga_steps 2 --model evqvae --network light "
      "--ch_mult 1,1,1 --disc_weight 0.1 --disc_start 5 --disc_dim 4 "
      "--quant_ema_decay 0.7 --revive_below 0.3";
  finish(tokenizer(), "one", flags);
  finish(tokenizer(), "three", flags + " --processes 3 --shard_optimizer");
  // Not the whole loss. The discriminator's last bias starts with a gradient that is only rounding
  // error, which Adam makes whole steps of. It shifts the generator's loss, but not its gradient.
  for (const char* key : {"reconstruction_loss", "quantisation_loss", "discriminator_loss"}) {
    EXPECT_THAT(series("three", "vae", key), Pointwise(DoubleNear(1e-4), series("one", "vae", key)))
        << key;
  }
}

TEST_F(RanksAgree, OnClipWhoseLossSpansTheBatch) {
  const Words trainer = command("dalle train_clip", TrainClipOptions{.image_text_folder = data()});
  const std::string flags =
      "--device cpu --max_steps 20 --log_every 1 --batch_size 5 --image_size 8 --patch_size 4 "
      "--dim_latent 4 --text_dim 16 --text_depth 1 --visual_dim 16 --visual_depth 1";
  finish(trainer, "one", flags);
  finish(trainer, "three", flags + " --processes 3 --activation_checkpointing");
  expect_as_one("three", "clip");
}

TEST_F(RanksAgree, WithMuonAPriorAndAnAverage) {
  const std::string flags =
      concat("--optimizer muon --ema_decay 0.9 --prior_folder ", data().native());
  finish(transformer(), "one", flags);
  finish(transformer(), "two", flags + " --processes 2 --shard_optimizer");
  expect_as_one("two", "dalle");
}

TEST_F(RanksAgree, OnTheLossScale) {
  const std::string flags = "--precision fp16 --kl_loss_weight 100 --processes 3 --shard_optimizer";
  finish(tokenizer(), "run", flags);
  const nlohmann::json last = logged("run", "vae").back();
  EXPECT_THAT(last["skipped_steps"], testing::AllOf(testing::Gt(0), testing::Lt(kSteps)));
  EXPECT_EQ(last["loss_scale"],
            Optimizer::kInitialLossScale / std::exp2(last["skipped_steps"].get<int>()));
}

TEST_F(RanksAgree, AfterResumingWithAnotherCount) {
  const Words trainer = transformer();
  const std::string flags = "--batch_size 5 --learning_rate 0.003 --resume ";
  finish(trainer, "one", flags);
  finish(trainer, "changing", flags + "--max_steps 7 --processes 2 --shard_optimizer");
  finish(trainer, "changing", flags + "--max_steps 13");
  finish(trainer, "changing", flags + "--processes 3");
  expect_as_one("changing", "dalle");
  const auto folders = generate({.dalle_path = scratch_ / "changing/dalle.safetensors",
                                 .text = "red",
                                 .num_images = 1,
                                 .outputs_dir = scratch_ / "outputs",
                                 .runtime = {.device = "cpu"}});
  EXPECT_TRUE(std::filesystem::exists(folders.at(0) / "0.png"));
}

TEST_F(RanksAgree, OnTheStepCountWithFewerShardsThanRanks) {
  finish(transformer(), "run", "--processes 3" + shard_flags({10}));
  EXPECT_EQ(saved_step("run/dalle.safetensors"), kSteps);
}

TEST_F(RanksAgree, OnUnevenShardsAndResumeThemBitForBit) {
  const Words trainer = transformer();
  const std::string flags = "--resume --shuffle_buffer 4" + shard_flags({10, 1, 0, 3});
  finish(trainer, "whole", flags + " --processes 2");
  finish(trainer, "parts", flags + " --processes 2 --max_steps 7");
  finish(trainer, "parts", flags + " --processes 2");
  EXPECT_TRUE(contents(scratch_ / "parts/dalle.safetensors") ==
              contents(scratch_ / "whole/dalle.safetensors"));
  EXPECT_THAT(finish(trainer, "parts", flags + " --processes 3 --max_steps 25"),
              HasSubstr("the epoch over the shards restarts"));
  EXPECT_EQ(saved_step("parts/dalle.safetensors"), 25);
}

}  // namespace
}  // namespace dalle
