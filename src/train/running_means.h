#pragma once

#include <torch/types.h>

#include "dalle/train/metrics.h"
#include "dalle/train/shared_batch.h"

namespace dalle {

// Means since the last log line, summed on the device so that only `take` waits for it.
class RunningMeans {
 public:
  void add(const std::string& name, const torch::Tensor& value) {
    auto entry = std::ranges::find(sums_, name, &Sum::name);
    if (entry == sums_.end()) {
      entry = sums_.insert(
          entry, {.name = name, .total = torch::zeros({}, value.options().dtype(torch::kDouble))});
    }
    entry->total.add_(value.detach());
    ++entry->count;
  }

  Metrics take(const SharedBatch& batch) {
    Metrics means;
    for (const Sum& sum : std::exchange(sums_, {})) {
      means.emplace_back(sum.name,
                         batch.mean(sum.total).item<double>() / static_cast<double>(sum.count));
    }
    return means;
  }

 private:
  struct Sum {
    std::string name;
    torch::Tensor total;
    int64_t count = 0;
  };
  std::vector<Sum> sums_;
};

}  // namespace dalle
