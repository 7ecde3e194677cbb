#include "models/image_token_model.h"

#include "models/lora.h"
#include "ops/linear.h"

namespace dalle {

void ImageTokenModel::to(torch::Device device, bool non_blocking) {
  Module::to(device, non_blocking);
  if (lora_) {
    lora_->to(device, non_blocking);
  }
}

int ImageTokenModel::bucket_of(const Tensor& image_tokens) const {
  if (image_tokens.dim() != 3) {
    return 0;
  }
  const Grid grid{.height = static_cast<int>(image_tokens.size(1)),
                  .width = static_cast<int>(image_tokens.size(2))};
  const std::vector<Grid> all = grids();
  const auto found = std::ranges::find(all, grid);
  TORCH_CHECK(found != all.end(), "transformer: no aspect bucket has ", image_tokens.sizes());
  return static_cast<int>(found - all.begin());
}

Tensor ImageTokenModel::project(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  const Tensor output =
      is_sharded(weight) ? sharded_->project(x, weight, bias) : fast_linear(x, weight, bias);
  return lora_ ? lora_->adapt(output, x, weight) : output;
}

}  // namespace dalle
