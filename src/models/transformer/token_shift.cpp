#include "dalle/models/transformer/token_shift.h"

namespace dalle {
namespace {

using torch::Tensor;

// The channels from above, those from the left, and the rest.
std::vector<Tensor> split_cell_channels(const Tensor& x) {
  const int64_t quarter = (x.size(-1) + 3) / 4;
  return x.tensor_split({quarter, 2 * quarter}, -1);
}

Tensor shift_text(const Tensor& x) {
  const std::vector<Tensor> halves = x.tensor_split(2, -1);
  return torch::cat({torch::constant_pad_nd(halves[0], {0, 0, 1, -1}), halves[1]}, -1);
}

Tensor shift_cells(const Tensor& x, int64_t width) {
  const int64_t count = x.size(1);
  const auto from_earlier = [&](const Tensor& part, int64_t distance) {
    return torch::constant_pad_nd(part, {0, 0, distance, 0}).narrow(1, 0, count);
  };
  const Tensor starts_row = (torch::arange(count, x.device()) % width == 0).unsqueeze(1);
  const std::vector<Tensor> parts = split_cell_channels(x);
  return torch::cat({from_earlier(parts[0], width),
                     from_earlier(parts[1], 1).masked_fill(starts_row, 0), parts[2]},
                    -1);
}

}  // namespace

Tensor shift_tokens(const Tensor& x, int64_t text_positions, Grid grid) {
  if (x.size(1) <= text_positions) {
    return shift_text(x);
  }
  const std::vector<Tensor> parts =
      x.split_with_sizes({text_positions, x.size(1) - text_positions}, 1);
  return torch::cat({shift_text(parts[0]), shift_cells(parts[1], grid.width)}, 1);
}

Tensor CellShifter::shift(const Tensor& x, int64_t cell, Grid grid) {
  if (cell == 0) {
    last_row_.assign(grid.width, torch::zeros_like(x));
  }
  const int64_t column = cell % grid.width;
  const Tensor above = std::exchange(last_row_[column], x);
  const Tensor left = column == 0 ? torch::zeros_like(x) : last_row_[column - 1];
  return torch::cat(
      {split_cell_channels(above)[0], split_cell_channels(left)[1], split_cell_channels(x)[2]}, -1);
}

}  // namespace dalle
