// --shard_weights changes where the weights are, and nothing else.

#include <csignal>

#include "image/codec.h"
#include "models/transformer/transformer.h"
#include "runtime/memory.h"
#include "support/shell_run.h"
#include "train/sharding/sharded_model.h"
#include "train/two_ranks.h"

namespace dalle {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

class Sharding : public ShellRun {
 protected:
  // Four layers, so that some are dropped and gathered again. Their matrices are no whole number of
  // shards, and are large enough for 8 bits. No rank count divides the batch.
  static std::string trainer(const std::string& flags) {
    return concat(kDalle,
                  "--dim 44 --depth 4 --learning_rate 0.002 --max_steps 6 --log_every 1 "
                  "--eval_every 0 --rank_timeout 120 ",
                  flags, " ");
  }

  void expect_as_one(const std::string& command, const std::string& ranks, double error = 1e-4) {
    run(command, "--output_dir one");
    EXPECT_THAT(run(command, "--output_dir many --shard_weights ", ranks),
                HasSubstr("Weights: sharded among"));
    ASSERT_GE(series("one", "dalle").size(), 4);
    EXPECT_THAT(series("many", "dalle"), Pointwise(DoubleNear(error), series("one", "dalle")));
    // Adam would hide gradients that are all too large.
    const double norm = series("one", "dalle", "grad_norm").back();
    EXPECT_NEAR(series("many", "dalle", "grad_norm").back(), norm, 10 * error * norm);
  }

  // By the mean error, since Adam makes whole steps of the gradients that are only rounding error.
  void expect_same_tensors(const std::string& file) const {
    const Checkpoint one = checkpoint("one/" + file);
    const Checkpoint many = checkpoint("many/" + file);
    ASSERT_EQ(many.tensors().size(), one.tensors().size());
    for (const auto& [name, expected] : one.tensors()) {
      const Tensor& found = many.tensor(name);
      ASSERT_TRUE(found.sizes() == expected.sizes() && found.dtype() == expected.dtype()) << name;
      const auto size = [](const Tensor& x) { return x.abs().mean().item<double>(); };
      EXPECT_LE(size(found.to(torch::kDouble) - expected), 0.01 * size(expected.to(torch::kDouble)))
          << name;
    }
  }
};

TEST_F(Sharding, TrainsEvaluatesAndSavesWhatOneProcessDoes) {
  make_tokenizer();
  expect_as_one(trainer("--ga_steps 2 --ema_decay 0.5 --weight_decay 0.5 --ff_dropout 0.1 "
                        "--eval_every 3 --val_folder data --preview_prompts red"),
                "--processes 4");
  EXPECT_THAT(series("many", "dalle", "val_loss"),
              Pointwise(DoubleNear(1e-4), series("one", "dalle", "val_loss")));
  expect_same_tensors("dalle.safetensors");
  expect_same_tensors("dalle.best.safetensors");
  EXPECT_TRUE(bytes("many/logs/dalle/step_0000006.png") ==
              bytes("one/logs/dalle/step_0000006.png"));
}

TEST_F(Sharding, WorksWithMuonRecomputationAndAPrior) {
  make_tokenizer();
  expect_as_one(trainer("--optimizer muon --activation_checkpointing --prior_folder data"),
                "--processes 3");
  expect_same_tensors("dalle.safetensors");
}

TEST_F(Sharding, WorksWithOffloaded8BitStateInTwoReplicas) {
  make_tokenizer();
  expect_as_one(trainer("--optimizer adamw8bit --offload_optimizer"),
                "--processes 4 --shard_degree 2");
  expect_same_tensors("dalle.safetensors");
}

TEST_F(Sharding, WorksWithReversibleLayersThatShareWeights) {
  make_tokenizer();
  expect_as_one(trainer("--reversible --shared_attn_ids 0,1,0,1 --shared_ff_ids 0,0,1,2 "
                        "--share_input_output_emb --zero_init --sandwich_norm"),
                "--processes 2");
}

TEST_F(Sharding, WorksWhenRanksHaveDifferentNumbersOfShapes) {
  make_tokenizer();
  for (int index = 0; index < 3; ++index) {
    write_png(data() / concat(index, ".png"), Image::filled(30, 18, 3, 60 * index));
  }
  expect_as_one(trainer("--rotary_emb --aspect_buckets 3:2"), "--processes 3");
}

TEST_F(Sharding, WorksIn16Bits) {
  make_tokenizer();
  for (const char* precision : {"bf16", "fp16"}) {
    run("rm -rf one many");
    expect_as_one(trainer(concat("--eval_every 6 --precision ", precision)), "--processes 2", 0.02);
    EXPECT_LT(series("many", "dalle").back(), series("many", "dalle").front() - 0.2);
  }
}

TEST_F(Sharding, WorksWithJanus) {
  fs::copy(test_data("janus/transformers"), scratch_ / "janus");
  const std::string command =
      "train_dalle --init_from janus --image_text_folder data --device cpu --batch_size 5 "
      "--max_steps 4 --log_every 1 --activation_checkpointing --preview_prompts red ";
  expect_as_one(command, "--processes 2");
  expect_same_tensors("dalle.safetensors");
  EXPECT_TRUE(bytes("many/logs/dalle/step_0000004.png") ==
              bytes("one/logs/dalle/step_0000004.png"));
}

TEST_F(Sharding, ResumesBitForBitAndOnAnyRankCount) {
  make_tokenizer();
  const std::string command =
      trainer("--resume --shard_weights --ema_decay 0.9 --optimizer adamw8bit --max_steps 8");
  run(command, "--output_dir whole --processes 3");
  run(command, "--output_dir parts --processes 3 --max_steps 3 && cp -r parts changing");
  run(command, "--output_dir parts --processes 3");
  EXPECT_TRUE(bytes("parts/dalle.safetensors") == bytes("whole/dalle.safetensors"));

  run(command, "--output_dir changing --max_steps 5");
  EXPECT_THAT(run(command, "--output_dir changing --processes 4 --shard_degree 2"),
              HasSubstr("sharded among 2 ranks, in 2 replicas"));
  EXPECT_THAT(series("changing", "dalle"), Pointwise(DoubleNear(1e-3), series("whole", "dalle")));
  run(command, "--output_dir changing --processes 2 --optimizer adamw --max_steps 9");
  run("generate --dalle_path changing/dalle.safetensors --text red --num_images 1 --device cpu");
}

TEST_F(Sharding, DeepSpeedsStageReplacesThatOfAResumedRun) {
  make_tokenizer();
  const std::string command = trainer("--resume --processes 2 --deepspeed_config ds.json");
  scratch_.write("ds.json", R"({"zero_optimization": {"stage": 3}})");
  EXPECT_THAT(run(command, "--max_steps 1"), HasSubstr("Weights: sharded"));
  scratch_.write("ds.json", R"({"zero_optimization": {"stage": 1}})");
  EXPECT_THAT(run(command, "--max_steps 2"), testing::Not(HasSubstr("Weights: sharded")));
}

TEST_F(Sharding, ASaveThatFailsOrIsKilledLeavesTheLastOneWhole) {
  make_tokenizer();
  const std::string command = trainer("--resume --shard_weights --processes 2");
  run(command, "--max_steps 2");
  const std::string good = bytes("run/dalle.safetensors");
  EXPECT_THAT(fails(1, "ulimit -f 800 && ", command),
              AllOf(HasSubstr("File too large"), HasSubstr("is intact, at step 2")));
  EXPECT_TRUE(bytes("run/dalle.safetensors") == good);

  const auto launcher = start("exec ", command, "--max_steps 100000 --save_every_n_steps 1");
  launcher->wait_for_output("step 4/");
  for (std::error_code renamed;
       fs::file_size(scratch_ / "run/dalle.safetensors.partial", renamed) == 0 || renamed;) {
  }
  launcher->signal(SIGKILL);
  launcher->wait();
  EXPECT_GE(saved_step("run/dalle.safetensors"), 3);
}

TEST_F(Sharding, AMomentThatIsNotFiniteOnAnyRankNeverReplacesTheCheckpoint) {
  make_tokenizer();
  run(trainer("--max_steps 2 --output_dir base"));
  const Checkpoint spoiled = checkpoint("base/dalle.safetensors");
  // The first position's padding, which is in rank 1's shard, and which no caption has.
  spoiled.tensor("optimizer.first_moment.text_embedding.weight")[-8][0] = NAN;
  spoiled.write(scratch_ / "spoiled.safetensors");
  EXPECT_THAT(fails(1, trainer("--dalle_path spoiled.safetensors --shard_weights --processes 2")),
              AllOf(HasSubstr("a weight is not finite"), testing::Not(HasSubstr("=false"))));
  EXPECT_FALSE(fs::exists(scratch_ / "run/dalle.safetensors"));
}

TEST_F(Sharding, RefusesWhatNeedsAWholeModelOrDoesNotDivide) {
  make_tokenizer();
  run(trainer("--max_steps 1 --output_dir base"));
  const std::string tune = trainer("--init_from base/dalle.safetensors --shard_weights");
  EXPECT_THAT(fails(2, tune, "--lora_rank 2"), HasSubstr("--lora_rank 0"));
  EXPECT_THAT(fails(2, tune, "--class_prompt red"), HasSubstr("--prior_folder"));
  EXPECT_THAT(fails(2, tune, "--flops_profiler"), HasSubstr("--dry_run"));
  EXPECT_THAT(fails(2, tune, "--processes 3 --shard_degree 2"), HasSubstr("does not divide"));
  EXPECT_THAT(fails(2, trainer("--shard_degree 2")), HasSubstr("needs --shard_weights"));
}

TEST_F(Sharding, ABuildingRankHoldsLittleMoreThanItsShare) {
  on_two_ranks([](const Ranks& ranks) {
    ShardedModel sharded(ranks, /*degree=*/2, {});
    const TransformerOptions options{
        .dim = 64,
        .depth = 24,
        .heads = 1,
        .text_seq_len = 4,
        .take_matrix = [&](const Tensor& matrix) { sharded.take(matrix); }};
    const TokenSpace tokens{.text_tokens = 8, .image_tokens = 8, .grid = {2, 2}};
    const auto peak =
        static_cast<double>(peak_tensor_bytes([&] { const Transformer model(options, tokens); }));
    EXPECT_NEAR(peak / sizeof(float) / count_parameters(options, tokens), 0.55, 0.05);
  });
}

TEST_F(Sharding, ThePapersModelIsPlannedForGpusThatAreNotHere) {
  const std::string plan = "train_dalle --config paper_12b --dry_run --image_size 256 --gpus ";
  EXPECT_THAT(run(plan, "8 --gpu_model A100-80GB"),
              AllOf(HasSubstr("in bf16"), testing::ContainsRegex("Fits: +yes"),
                    testing::ContainsRegex("gradients +6.1[0-9] GB")));
  EXPECT_THAT(run(plan, "8 --gpu_model h100 --shard_weights=false --shard_optimizer"),
              testing::ContainsRegex("Fits: +no"));
  EXPECT_THAT(run(plan, "8 --gpu_model h100 --batch_size 80"),
              testing::ContainsRegex("Fits: +perhaps"));
  EXPECT_THAT(fails(2, plan, "-1 --gpu_model h100"), HasSubstr("give their number"));
  EXPECT_THAT(run(plan, "64 --gpu_model h100"), HasSubstr("cannot be split across 64 ranks"));
  EXPECT_THAT(fails(2, plan, "8 --gpu_model h1000"), HasSubstr("expected one of v100"));
  EXPECT_THAT(fails(2, kVae, "--gpu_model h100"), HasSubstr("only for --dry_run"));
}

}  // namespace
}  // namespace dalle
