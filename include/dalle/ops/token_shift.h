#pragma once

#include <torch/types.h>

#include <map>

#include "dalle/kernels/attention_pattern.h"

// Token shift. A text position takes the first half of its channels from the position before. A
// cell takes its first quarter from the cell above, and its second from the cell to the left.
// Where there is no such neighbour, those channels are zero.
namespace dalle {

// `x` is [batch, positions, dim], from the start of the sequence.
torch::Tensor shift_tokens(const torch::Tensor& x, int64_t text_positions, Grid grid);
torch::Tensor plain_shift_tokens(const torch::Tensor& x, int64_t text_positions, Grid grid);

// The same for one cell at a time. Remembers each branch's last row of the grid. The cell is a
// tensor, so that a step can be recorded once and replayed.
class CellShifter {
 public:
  CellShifter(Grid grid, torch::Device device);

  // `x` is [batch, 1, dim] and `cell` is [1]. Cells come in order, from 0 for each batch.
  torch::Tensor shift(int branch, const torch::Tensor& x, const torch::Tensor& cell);

 private:
  int64_t width_;
  // [cells, 3]: the columns above, to the left and of the cell. Column `width_` holds zeros.
  torch::Tensor columns_;
  std::map<int, torch::Tensor> last_rows_;  // [width + 1, batch, dim]
};

}  // namespace dalle
