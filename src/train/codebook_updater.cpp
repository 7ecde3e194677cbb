#include "dalle/train/codebook_updater.h"

#include <torch/utils.h>

#include "dalle/runtime/deterministic.h"

namespace dalle {
namespace {

using torch::Tensor;

constexpr const char* kUsageName = "codebook_usage";

}  // namespace

void CodebookOptions::declare(OptionSet& options) {
  options.begin_group("Codebook", Lifetime::kFixed);
  options.add("quant_ema", quant_ema,
              "Codes are moving averages of their features (default for evqvae, evqgan, vqvae2)");
  options.begin_group("Codebook", Lifetime::kRun);
  options.add("quant_ema_decay", quant_ema_decay, {0, 0.999999},
              "Decay of those averages, and of each code's use");
  options.add("quant_ema_eps", quant_ema_eps, {1e-12, 1e3},
              "The use that is added for a code's present value");
  options.add("revive_below", revive_below, {0, 0.9},
              "Move a code to a random feature when its use falls to this share of the mean; "
              "0, never, when fine-tuning");
}

CodebookUpdater::CodebookUpdater(Tensor codebook, const CodebookOptions& options, bool trained)
    : codebook_(std::move(codebook)),
      options_(options),
      usage_(torch::full({codebook_.size(0), 1}, trained ? 1 : 0, codebook_.options())) {
  codebook_.set_requires_grad(!options.quant_ema);
}

void CodebookUpdater::update(const NoiseKey& noise) {
  const torch::NoGradGuard no_grad;
  const DeterministicScope deterministic(/*strict=*/false);
  std::vector<Tensor> all_features;
  std::vector<Tensor> all_tokens;
  for (const CodeAssignments& batch : std::exchange(seen_, {})) {
    all_features.push_back(batch.features);
    all_tokens.push_back(batch.tokens);
  }
  const Tensor features = torch::cat(all_features);
  const Tensor tokens = torch::cat(all_tokens);
  const int64_t cells = tokens.size(0);
  const double weight = (1 - options_.quant_ema_decay) * static_cast<double>(codebook_.size(0)) /
                        static_cast<double>(cells);

  const Tensor earlier = options_.quant_ema_decay * usage_;
  Tensor usage = earlier.index_add(0, tokens, torch::ones({cells, 1}, usage_.options()), weight);
  Tensor codebook = codebook_;
  if (options_.quant_ema) {
    codebook =
        ((earlier + options_.quant_ema_eps) * codebook).index_add(0, tokens, features, weight) /
        (usage + options_.quant_ema_eps);
  }
  if (options_.revive_below > 0) {
    const Tensor draws = uniform_noise(noise, {1, codebook.size(0)}, codebook.device())[0];
    const Tensor places = (draws * cells).to(torch::kLong).clamp_max(cells - 1);
    const Tensor dead = usage < options_.revive_below;
    codebook = torch::where(dead, features.index_select(0, places), codebook);
    // Half way to the mean on a log scale: time enough to be found, and soon replaced if not.
    usage = usage.masked_fill(dead, std::sqrt(options_.revive_below));
  }
  const Tensor finite = features.isfinite().all();
  codebook_.copy_(torch::where(finite, codebook, codebook_));
  usage_.copy_(torch::where(finite, usage, usage_));
}

void CodebookUpdater::save(Checkpoint& checkpoint) const {
  checkpoint.put_tensor(kUsageName, usage_);
}

void CodebookUpdater::load(const Checkpoint& checkpoint) const {
  if (checkpoint.has_tensor(kUsageName)) {
    checkpoint.load_tensor(kUsageName, usage_);
  }
}

}  // namespace dalle
