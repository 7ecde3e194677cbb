#pragma once

#include <torch/types.h>

namespace dalle {

// Tensors are exchanged in buckets of about this size, as in PyTorch's DistributedDataParallel.
constexpr size_t kBucketBytes = 25 << 20;

// Splits the list, in order, into runs of one type that fit in a bucket. A larger tensor is alone.
std::vector<std::vector<torch::Tensor>> in_buckets(const std::vector<torch::Tensor>& tensors,
                                                   size_t bucket_bytes = kBucketBytes);

}  // namespace dalle
