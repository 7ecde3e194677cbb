#pragma once

#include <torch/types.h>

#include "dalle/kernels/attention_pattern.h"

// Token shift. A text position takes the first half of its channels from the position before. A
// cell takes its first quarter from the cell above, and its second from the cell to the left.
// Where there is no such neighbour, those channels are zero.
namespace dalle {

// `x` is [batch, positions, dim], from the start of the sequence.
torch::Tensor shift_tokens(const torch::Tensor& x, int64_t text_positions, Grid grid);

// The same for one cell at a time. Remembers the last row of the grid.
class CellShifter {
 public:
  // `x` is [batch, 1, dim]. Cells come in order; cell 0 begins a new batch.
  torch::Tensor shift(const torch::Tensor& x, int64_t cell, Grid grid);

 private:
  std::vector<torch::Tensor> last_row_;  // by column
};

}  // namespace dalle
