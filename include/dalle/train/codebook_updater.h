#pragma once

#include "dalle/checkpoint/checkpoint.h"
#include "dalle/models/vae/trainable_tokenizer.h"

namespace dalle {

struct CodebookOptions {
  bool quant_ema = false;
  double quant_ema_decay = 0.99;
  double quant_ema_eps = 1e-5;
  double revive_below = 0.03;

  void declare(OptionSet& options);
};

// What a nearest-row codebook learns without gradients: moving averages, and the revival of dead
// codes. It never waits for the device.
class CodebookUpdater {
 public:
  // With quant_ema, the codebook gets no more gradients. An untrained one counts as dead, so that
  // it starts among the first batch's features.
  CodebookUpdater(torch::Tensor codebook, const CodebookOptions& options, bool trained);

  void observe(const CodeAssignments& assignments) { seen_.push_back(assignments); }
  // Applies what was observed since the last time, unless any of it is not finite.
  void update(const NoiseKey& noise);

  void save(Checkpoint& checkpoint) const;
  void load(const Checkpoint& checkpoint) const;

 private:
  torch::Tensor codebook_;
  CodebookOptions options_;
  torch::Tensor usage_;  // [codes, 1]: a moving average, which is 1 if all are used equally
  std::vector<CodeAssignments> seen_;
};

}  // namespace dalle
