#include "dalle/models/footprint.h"

namespace dalle {

void Footprint::add(const Stage& stage, bool recomputes) {
  parameters += stage.parameters;
  // The backward pass has two products for each forward one. Recomputing is one more.
  flops += (recomputes ? 4 : 3) * 2 * stage.multiply_adds;
  kept += recomputes ? stage.input : stage.saved;
  working = std::max(working, stage.gradients + (recomputes ? stage.saved : 0));
}

Footprint& Footprint::operator+=(const Footprint& other) {
  parameters += other.parameters;
  frozen += other.frozen;
  scratch += other.scratch;
  flops += other.flops;
  kept += other.kept;
  working = std::max(working, other.working);
  encoding = std::max(encoding, other.encoding);
  return *this;
}

int64_t count_values(const torch::nn::Module& model) {
  int64_t count = 0;
  for (const torch::Tensor& weight : model.parameters()) {
    count += weight.numel();
  }
  return count;
}

}  // namespace dalle
