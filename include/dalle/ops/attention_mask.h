#pragma once

#include <torch/types.h>

#include <map>
#include <tuple>

#include "dalle/kernels/attention_kernel.h"

namespace dalle {

// A TilePlan in a device's memory.
struct DevicePlan {
  const int32_t* order = nullptr;
  ScheduleView by_query;
  ScheduleView by_key;
  std::vector<torch::Tensor> storage;  // owns what the pointers name
};

// A pattern, and the forms of it that attention functions need, each made once. Not thread-safe.
class AttentionMask {
 public:
  explicit AttentionMask(AttentionPattern pattern) : pattern_(std::move(pattern)) {}

  const AttentionPattern& pattern() const { return pattern_; }

  // [positions, positions] of bool: whether the row's query sees the column's key.
  const torch::Tensor& dense(int positions, torch::Device device);

  std::shared_ptr<const DevicePlan> plan(int positions, TileShape shape, torch::Device device);

 private:
  AttentionPattern pattern_;
  std::map<std::pair<int, std::string>, torch::Tensor> dense_;
  std::map<std::tuple<int, int, int, std::string>, std::shared_ptr<const DevicePlan>> plans_;
};

}  // namespace dalle
