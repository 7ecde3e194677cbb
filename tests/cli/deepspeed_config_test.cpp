#include "cli/deepspeed_config.h"

#include "core/random.h"
#include "support/expectations.h"
#include "support/scratch.h"
#include "train/loop/scaling.h"

namespace dalle {
namespace {

// What differs from the defaults.
std::string flags_from(const std::string& config, bool is_train_dalle = true) {
  const Scratch scratch;
  ScalingOptions scaling;
  OptionSet options = declared(scaling);
  if (is_train_dalle) {
    scaling.declare_sharding(options);
  }
  cli::add_deepspeed_config_flag(options);
  options.assign("deepspeed_config", scratch.write("ds.json", config));
  std::vector<std::string> changed;
  for (const Option& option : options.options()) {
    if (option.text() != option.default_text) {
      changed.push_back(concat(option.name, "=", option.text()));
    }
  }
  return join(changed, " ");
}

const std::string kStage3 = R"({"train_batch_size": "auto", // as DeepSpeed allows
  "zero_optimization": {"stage": 3, "offload_optimizer": {"device": "cpu"}, "mics_shard_size": 8}})";

TEST(DeepSpeedConfig, EachStageGivesItsFlags) {
  EXPECT_EQ(flags_from("{}"), "");
  EXPECT_EQ(flags_from(R"({"zero_optimization": {"stage": 0}})"), "");
  EXPECT_EQ(flags_from(R"({"zero_optimization": true})"), "shard_optimizer=true");
  EXPECT_EQ(flags_from(R"({"zero_optimization": {"stage": 1}})"), "shard_optimizer=true");
  EXPECT_EQ(flags_from(R"({"zero_optimization": {"stage": 2}})"), "shard_weights=true");
  EXPECT_EQ(flags_from("\xEF\xBB\xBF" + kStage3),
            "offload_optimizer=true shard_weights=true shard_degree=8");
  EXPECT_EQ(flags_from(kStage3, /*is_train_dalle=*/false),
            "shard_optimizer=true offload_optimizer=true");
}

TEST(DeepSpeedConfig, AnyOtherFileIsAnInputError) {
  expect_refused([] { flags_from(R"({"zero_optimization": {"stage": "3"}})"); }, "stage of 0 to 3");
  expect_refused([] { flags_from("[1]"); }, "is not a DeepSpeed config");
  RandomStream draws(0, "deepspeed");
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string config = kStage3;
    config[draws.below(std::ssize(config))] = "{}[]\":,-9e.t\xFF"[draws.below(13)];
    try {
      flags_from(config);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 30);
}

}  // namespace
}  // namespace dalle
