// Attention at the paper's size, forward and backward: our kernel against LibTorch's with the same
// mask and with a dense causal one. The three take turns within each iteration, so that their
// ratios hold on a busy machine. Runs on the first GPU if there is one.

#include <benchmark/benchmark.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/cuda.h>

#include "dalle/core/progress.h"
#include "dalle/models/transformer/options.h"
#include "dalle/ops/attention_check.h"
#include "dalle/ops/attention_choice.h"

namespace dalle {
namespace {

constexpr int kPositions = 256 + 1024;
constexpr int kHeads = 8;
constexpr int kHeadDim = 64;

class Contender {
 public:
  Contender(AttentionFunction attention, AttentionPattern pattern, const torch::Tensor& qkv)
      : attention_(std::move(attention)),
        mask_(std::move(pattern)),
        qkv_(qkv),
        output_grad_(torch::randn_like(qkv.select(2, 0))) {
    measure();  // builds the plan and fills the allocator
    seconds_.clear();
  }

  void measure() {
    // A GPU is timed over several calls, as in training, where the host runs ahead of it.
    const int calls = qkv_.is_cuda() ? 10 : 1;
    const Stopwatch stopwatch;
    for (int call = 0; call < calls; ++call) {
      torch::autograd::grad({attention_(qkv_, mask_)}, {qkv_}, {output_grad_});
    }
    if (qkv_.is_cuda()) {
      torch::cuda::synchronize();
    }
    seconds_.push_back(stopwatch.seconds() / calls);
  }

  double median_ms() const { return 1000 * torch::tensor(seconds_).median().item<double>(); }

 private:
  AttentionFunction attention_;
  AttentionMask mask_;
  torch::Tensor qkv_;
  torch::Tensor output_grad_;
  std::vector<double> seconds_;
};

void compare(benchmark::State& state, const Runtime& runtime, AttentionType type,
             torch::ScalarType element) {
  const AttentionPattern pattern{.type = type,
                                 .text_positions = 257,
                                 .grid = {.height = 32, .width = 32},
                                 .layout = random_block_layout(kPositions, 0)};
  const KernelOffer offer = offer_kernel(runtime.info, kHeadDim);
  const AttentionFunction kernel = tiled_attention(offer.kernel);
  const std::string failure = offer.kernel ? compare_with_oracle(kernel, {.pattern = pattern,
                                                                          .positions = kPositions,
                                                                          .heads = 1,
                                                                          .type = element,
                                                                          .device = runtime.device})
                                           : offer.obstacle;
  if (!failure.empty()) {
    throw std::runtime_error(failure);
  }

  const int64_t batch = runtime.info.is_gpu ? 32 : 4;
  const torch::Tensor qkv = torch::randn({batch, kPositions, 3, kHeads, kHeadDim},
                                         torch::dtype(element).device(runtime.device))
                                .requires_grad_();
  Contender ours(kernel, pattern, qkv);
  Contender masked(libtorch_attention, pattern, qkv);
  Contender causal(libtorch_attention, {.text_positions = kPositions}, qkv);
  while (state.KeepRunning()) {
    ours.measure();
    masked.measure();
    causal.measure();
  }
  state.counters = {{"ours_ms", ours.median_ms()},
                    {"masked_ms", masked.median_ms()},
                    {"causal_ms", causal.median_ms()},
                    {"x_masked", masked.median_ms() / ours.median_ms()},
                    {"x_causal", causal.median_ms() / ours.median_ms()}};
}

}  // namespace
}  // namespace dalle

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const dalle::Runtime runtime = dalle::start_runtime({});
  for (const torch::ScalarType element : std::set{torch::kFloat, runtime.compute_type}) {
    for (const auto& [name, type] : dalle::attention_type_names()) {
      benchmark::RegisterBenchmark(dalle::concat(name, "/", element).c_str(), dalle::compare,
                                   runtime, type, element)
          ->Iterations(9)
          ->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
