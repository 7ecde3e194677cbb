#pragma once

#include "models/vae/image_tokenizer.h"

// One model draws several shapes, and learns each picture in the one that crops it least. Bucket 0
// is the image tokenizer's own shape.
namespace dalle {

inline bool operator==(const Grid& left, const Grid& right) {
  return left.height == right.height && left.width == right.width;
}

// --aspect_buckets. A ratio is a width and a height, as in 3:2.
void declare_aspect_buckets(OptionSet& options, std::vector<std::string>& ratios);

// `own`, then a grid of no more cells for each ratio. No two have the same aspect ratio.
std::vector<Grid> bucket_grids(Grid own, const std::vector<std::string>& ratios);
// Those grids in pixels. An InputError if the tokenizer has only one shape.
std::vector<ImageSize> bucket_sizes(const ImageGeometry& geometry, const std::vector<Grid>& grids);
// As in "64 x 64, 76 x 52".
std::string describe_sizes(const std::vector<ImageSize>& sizes);

// The largest bucket that is no wider and no higher than `room`.
std::optional<int> largest_bucket_within(const std::vector<Grid>& grids, Grid room);

// A table with a row for each cell, resampled for another grid. The corners keep their values.
Tensor stretch_positions(const Tensor& table, Grid from, Grid to);

}  // namespace dalle
