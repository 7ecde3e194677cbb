#include "dalle/train/flops_profile.h"

#include <iomanip>

#include "dalle/core/log.h"
#include "dalle/core/progress.h"
#include "dalle/runtime/autocast.h"

namespace dalle {

TrainingFlops count_training_flops(Transformer& model) {
  const TransformerOptions& options = model.options();
  const TokenSpace& tokens = model.tokens();
  const auto dim = static_cast<double>(options.dim);
  const auto width = static_cast<double>(options.heads * options.dim_head);
  const auto text = static_cast<double>(options.text_seq_len);
  const double cells = tokens.grid.cells();
  // The backward pass has two products for each forward one. Recomputing is one more.
  const double layer_passes = options.reversible ? 4 : 3;

  TrainingFlops flops{.head = 3 * 2 * dim *
                              (text * (static_cast<double>(tokens.text_tokens) + text) +
                               cells * static_cast<double>(tokens.image_tokens))};
  for (int layer = 0; layer < options.depth; ++layer) {
    const auto pairs = model.mask(layer)
                           .dense(static_cast<int>(text + cells), torch::kCPU)
                           .count_nonzero()
                           .item<double>();
    flops.projections += layer_passes * 2 * (text + cells) * dim *
                         (4 * width + 3 * static_cast<double>(options.feed_forward_width()));
    flops.attention += layer_passes * 2 * 2 * pairs * width;
  }
  return flops;
}

void profile_flops(Transformer& model, const Runtime& runtime, int64_t batch_size) {
  constexpr int kTimedBatches = 3;
  const auto random_tokens = [&](int64_t limit, int64_t length) {
    return torch::randint(limit, {batch_size, length},
                          torch::dtype(torch::kLong).device(runtime.device));
  };
  const torch::Tensor text =
      random_tokens(model.tokens().text_tokens, model.options().text_seq_len);
  const torch::Tensor image =
      random_tokens(model.tokens().image_tokens, model.tokens().grid.cells());
  const auto run_batches = [&](int count) {
    const Stopwatch stopwatch;
    for (int batch = 0; batch < count; ++batch) {
      [&] {
        const AutocastScope precision(runtime.device, runtime.compute_type);
        return model.loss(text, image, NoiseKey{}).total;
      }()
          .backward();
    }
    model.parameters()[0].grad().sum().item<double>();  // waits for the device
    return stopwatch.seconds() / count;
  };
  run_batches(1);
  const double seconds = run_batches(kTimedBatches);

  const TrainingFlops flops = count_training_flops(model);
  const auto giga = [&](double count) {
    return concat(std::setprecision(4), count * static_cast<double>(batch_size) / 1e9);
  };
  log::info(concat("A batch of ", batch_size, ", forward and backward, is ", giga(flops.total()),
                   " GFLOP: projections ", giga(flops.projections), ", attention ",
                   giga(flops.attention), ", head ", giga(flops.head)));
  log::info(concat("It takes ", std::setprecision(4), seconds, " s, or ",
                   giga(flops.total() / seconds),
                   " GFLOP/s, without image encoding or the optimizer. Nothing was trained."));
}

}  // namespace dalle
