#pragma once

#include <torch/types.h>

#include "dalle/kernels/attention_pattern.h"

// Rotary positions as DALLE-pytorch has them: queries, keys and values all turn, in pairs of
// adjacent channels. A third of the pairs follow the place in the text, a third the cell's row, and
// a third its column.
namespace dalle {

// [text_positions + cells, pairs] of angles.
torch::Tensor rotary_angles(int64_t text_positions, Grid grid, int64_t head_dim);

}  // namespace dalle
