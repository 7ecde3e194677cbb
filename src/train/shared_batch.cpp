#include "dalle/train/shared_batch.h"

namespace dalle {

using torch::Tensor;

SharedBatch::SharedBatch(const Ranks& ranks, int64_t batch_size)
    : ranks_(&ranks),
      share_{.batch_size = batch_size, .rank = ranks.rank(), .ranks = ranks.count()} {
  if (batch_size < ranks.count()) {
    throw InputError("--batch_size ", batch_size, " cannot be shared among ", ranks.count(),
                     " ranks. It counts the samples of all ranks together, so raise it.");
  }
}

Tensor SharedBatch::sum(const Tensor& own_sum) const {
  if (share_.ranks == 1) {
    return own_sum.detach();
  }
  const Tensor total = own_sum.detach().clone(torch::MemoryFormat::Contiguous);
  ranks_->sum(total);
  return total;
}

Tensor SharedBatch::mean(const Tensor& own_mean) const {
  return sum(own_mean.detach() * share_.fraction());
}

Tensor SharedBatch::all_rows(const Tensor& own_rows) const {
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
                     values + (own_rows - values) / share_.fraction(), all.slice(0, share_.end())});
}

}  // namespace dalle
