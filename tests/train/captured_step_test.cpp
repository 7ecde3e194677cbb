// A step can be a CUDA graph if replaying its operations, with the host's numbers frozen, trains as
// the step itself does.

#include <gmock/gmock.h>

#include "bench/bench.h"
#include "kernels/observed_kernels.h"
#include "runtime/op_table.h"
#include "support/recorder.h"
#include "train/tasks/train_dalle.h"

namespace dalle {
namespace {

constexpr int64_t kSteps = 9;

// The recorder does not see the kernels that only a CPU has, and bf16 uses none but attention.
const Runtime kRuntime{.compute_type = torch::kBFloat16, .kernels = KernelRequest::kPlain};

CapturedGraph record(const Work& work) {
  return {.replay = record_operations(work)};
}

void expect_replay_is_exact(const std::string& name, const OptionValues& more,
                            const Runtime& runtime = kRuntime) {
  SCOPED_TRACE(name + testing::PrintToString(more));
  const SmallRun launched = run_small(name, runtime, {.staged = true}, kSteps, more);
  const SmallRun replayed =
      run_small(name, runtime, {.staged = true, .capturer = record}, kSteps, more);
  EXPECT_GE(replayed.replays, kSteps - 3);
  EXPECT_EQ(replayed.losses, launched.losses);
  EXPECT_TRUE(replayed.weights.equal(launched.weights));
}

TEST(CapturedStep, ATransformerReplaysToTheSameBits) {
  for (const OptionValues& more : std::vector<OptionValues>{
           {},
           {{"optimizer", "adamw"},
            {"rotary_emb", "off"},
            {"token_noise", "0.5"},
            {"pooled_text", "on"},
            {"sandwich_norm", "on"},
            {"share_input_output_emb", "on"}},
           {{"optimizer", "adamw8bit"}, {"reversible", "on"}, {"stable_softmax", "on"}}}) {
    expect_replay_is_exact("transformer", more);
  }
  expect_replay_is_exact("transformer", {},
                         {.compute_type = torch::kHalf, .kernels = KernelRequest::kPlain});
}

TEST(CapturedStep, TheTokenizersReplayToTheSameBits) {
  expect_replay_is_exact("dvae", {});
  expect_replay_is_exact("dvae", {{"reinmax", "on"}});
  expect_replay_is_exact("vqgan", {});
  expect_replay_is_exact(
      "vqgan",
      {{"quantiser", "fsq"}, {"network", "light"}, {"num_res_blocks", "1"}, {"dropout", "0.1"}});
}

TEST(CapturedStep, StagingChangesNoLossButForDropoutsPicks) {
  for (const std::string& name : small_run_names()) {
    const OptionValues more = name == "transformer"
                                  ? OptionValues{{"ff_dropout", "0"}, {"attn_dropout", "0"}}
                                  : OptionValues{};
    EXPECT_THAT(
        run_small(name, {}, {.staged = true}, kSteps, more).losses,
        testing::Pointwise(testing::DoubleNear(1e-4), run_small(name, {}, {}, kSteps, more).losses))
        << name;
  }
}

TEST(CapturedStep, AFailedRecordingWarnsAndChangesNothingOrIsAnErrorWhenStrict) {
  // It fails part of the way through, with gradients already there.
  const auto fail = [](const Work& work) {
    const OpTableScope spoilt(
        torch::kCPU, OpTable::with_all(std::make_shared<ObservedKernels>(
                         cpu_kernels(), [](const Problem& problem, const KernelContext&) {
                           TORCH_CHECK(!std::holds_alternative<SumOfSquares>(problem), "no room");
                         })));
    work();
    return CapturedGraph{};
  };
  const LaunchMode failing{.staged = true, .capturer = fail};
  testing::internal::CaptureStderr();
  const SmallRun run = run_small("vqgan", {}, failing, kSteps);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr("warning: cannot capture the training step"));
  EXPECT_TRUE(run.weights.equal(run_small("vqgan", {}, {.staged = true}, kSteps).weights));
  EXPECT_THROW(run_small("dvae", {.kernels = KernelRequest::kStrict}, failing, kSteps),
               std::runtime_error);
}

TEST(CapturedStep, OnlyOneProcessOnAGpuRecordsAndTheFlagStopsIt) {
  RunSetup setup;
  EXPECT_FALSE(LaunchMode::of(setup).staged);
  setup.runtime.device = torch::Device(torch::kCUDA, 0);
  EXPECT_EQ(LaunchMode::of(setup).capturer != nullptr,
            cuda_graph_capturer(setup.runtime.device) != nullptr);
  declared(setup.options).assign("no_cuda_graph", "on");
  EXPECT_TRUE(LaunchMode::of(setup).staged);
  EXPECT_EQ(LaunchMode::of(setup).capturer, nullptr);
}

struct Cost {
  int64_t launches = 0;
  int64_t bytes = 0;
};

// Of a step of two batches.
Cost cost_of(const OptionValues& values) {
  auto options = options_from<TrainDalleOptions>({{"dim", "64"},
                                                  {"heads", "1"},
                                                  {"text_seq_len", "8"},
                                                  {"ga_steps", "2"},
                                                  {"shift_tokens", "on"},
                                                  {"rotary_emb", "on"},
                                                  {"qk_norm", "on"},
                                                  {"skip_padding", "on"},
                                                  {"ff_dropout", "0.1"},
                                                  {"optimizer", "muon"},
                                                  {"ema_decay", "0.9"}});
  declared(options).assign(values);
  options.model.key_padding_mask = true;
  const Runtime runtime{.compute_type = torch::kBFloat16};
  const Dalle model =
      random_model(options.model, {.text_tokens = 20, .image_tokens = 16, .grid = {8, 8}}, runtime);
  Cost cost;
  const auto count = [&](const Work& work) {
    for (const ListedLaunch& launch : list_launches(work)) {
      ++cost.launches;
      cost.bytes += launch.bytes;
    }
    return CapturedGraph{};
  };
  StepRunner runner(make_dalle_task(model, nullptr, options), options.training, runtime,
                    LaunchMode{.staged = true, .capturer = count});
  const Batch batch = random_batch(*model.transformer, options.training.batch_size, 5, 0);
  runner.step(std::array{batch, batch});
  runner.step(std::array{batch, batch});
  return cost;
}

TEST(CapturedStep, LaunchesGrowWithTheLayersAloneAndByLittle) {
  const auto for_each_layer = [](const char* name) {
    const Cost shallow = cost_of({{"depth", "2"}});
    const Cost deep = cost_of({{"depth", "6"}});
    // Four more layers, in each of two batches.
    const Cost layer{(deep.launches - shallow.launches) / 8, (deep.bytes - shallow.bytes) / 8};
    std::cout << name << ": a step of depth 6 has " << deep.launches << " calls and " << deep.bytes
              << " bytes; a layer has " << layer.launches << " and " << layer.bytes << '\n';
    return layer;
  };
  const Cost fused = for_each_layer("fused kernels");
  // A CPU adds 6 for a layer's weights, having no product that writes fp32 from bf16, and 4 for the
  // casts around attention. A GPU has instead 3 launches of attention, and 3 second stages of sums.
  EXPECT_LE(fused.launches - 6 - 4 + 3 + 3, 30);
  EXPECT_EQ(cost_of({{"batch_size", "7"}}).launches, cost_of({{"batch_size", "2"}}).launches);

  const OpTableScope unfused(torch::kCPU, {.kernels = cpu_kernels()});
  const Cost plain = for_each_layer("reference ops");
  EXPECT_LT(3 * fused.launches, plain.launches);
  EXPECT_LT(2 * fused.bytes, plain.bytes);
}

}  // namespace
}  // namespace dalle
