#pragma once

#include "dalle/data/data_set.h"
#include "dalle/runtime/ranks.h"

namespace dalle {

// A training batch whose rows are dealt out among the ranks, for arithmetic that needs all of it.
// Every rank must make the same calls. By default one rank has the whole batch.
class SharedBatch {
 public:
  SharedBatch() = default;
  SharedBatch(const Ranks& ranks, int64_t batch_size);

  const BatchShare& share() const { return share_; }

  // Neither has a gradient.
  torch::Tensor sum(const torch::Tensor& own_sum) const;
  torch::Tensor mean(const torch::Tensor& own_mean) const;

  // [own rows, ...] -> [batch, ...], for a loss of the whole batch that every rank computes. The
  // trainer weighs that loss by the rank's fraction; the own rows' gradient makes up for it.
  torch::Tensor all_rows(const torch::Tensor& own_rows) const;

 private:
  const Ranks* ranks_ = &Ranks::alone();
  BatchShare share_;
};

}  // namespace dalle
