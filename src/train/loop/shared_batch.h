#pragma once

#include "data/data_set.h"
#include "runtime/ranks.h"

namespace dalle {

// A training batch whose rows are dealt out among the ranks, for arithmetic that needs all of it.
// Every rank must make the same calls. By default one rank has the whole batch.
class SharedBatch {
 public:
  SharedBatch() = default;
  SharedBatch(const Ranks& ranks, int64_t batch_size)
      : ranks_(&ranks),
        share_{.batch_size = batch_size, .rank = ranks.rank(), .ranks = ranks.count()} {
    if (batch_size < ranks.count()) {
      throw InputError("--batch_size ", batch_size, " cannot be split across ", ranks.count(),
                       " ranks. It is the global batch size, so raise it.");
    }
  }

  const BatchShare& share() const { return share_; }

  // Neither has a gradient.
  Tensor sum(const Tensor& own_sum) const {
    if (share_.ranks == 1) {
      return own_sum.detach();
    }
    const Tensor total = own_sum.detach().clone(torch::MemoryFormat::Contiguous);
    ranks_->sum(total);
    return total;
  }

  Tensor mean(const Tensor& own_mean) const { return sum(own_mean.detach() * share_.fraction()); }

  int64_t max(int64_t own) const {
    return ranks_->gather(torch::tensor({own})).max().item<int64_t>();
  }

  // [own rows, ...] -> [batch, ...], for a loss of the whole batch that every rank computes. The
  // trainer weighs that loss by the rank's fraction; the own rows' gradient makes up for it.
  Tensor all_rows(const Tensor& own_rows) const {
    if (share_.ranks == 1) {
      return own_rows;
    }
    std::vector<int64_t> shape = own_rows.sizes().vec();
    shape[0] = share_.batch_size;
    const Tensor values = own_rows.detach();
    const Tensor all = torch::zeros(shape, values.options());
    all.slice(0, share_.first(), share_.end()).copy_(values);
    ranks_->sum(all);
    return torch::cat({all.slice(0, 0, share_.first()),
                       values + (own_rows - values) / share_.fraction(),
                       all.slice(0, share_.end())});
  }

 private:
  const Ranks* ranks_ = &Ranks::alone();
  BatchShare share_;
};

}  // namespace dalle
