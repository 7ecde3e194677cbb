#include "dalle/runtime/buckets.h"

namespace dalle {

std::vector<std::vector<torch::Tensor>> in_buckets(const std::vector<torch::Tensor>& tensors,
                                                   size_t bucket_bytes) {
  std::vector<std::vector<torch::Tensor>> buckets;
  size_t filled = 0;
  for (const torch::Tensor& tensor : tensors) {
    if (buckets.empty() || filled + tensor.nbytes() > bucket_bytes ||
        buckets.back()[0].dtype() != tensor.dtype()) {
      buckets.emplace_back();
      filled = 0;
    }
    buckets.back().push_back(tensor);
    filled += tensor.nbytes();
  }
  return buckets;
}

}  // namespace dalle
