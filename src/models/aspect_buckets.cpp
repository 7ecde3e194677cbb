#include "models/aspect_buckets.h"

#include <cmath>

namespace dalle {
namespace {

constexpr size_t kMaxRatios = 16;
constexpr int kMaxRatio = 8;

ImageSize parse_ratio(const std::string& text) {
  constexpr Range<int64_t> kTerms{1, 4096};
  const size_t colon = text.find(':');
  if (colon == std::string::npos || text.find('.') != std::string::npos) {
    throw InputError("expected width:height ratios in whole numbers, as in 3:2,2:3, got '", text,
                     "'");
  }
  const ImageSize ratio(parse_whole_number(text.substr(0, colon), kTerms),
                        parse_whole_number(text.substr(colon + 1), kTerms));
  if (ratio.width > kMaxRatio * ratio.height || ratio.height > kMaxRatio * ratio.width) {
    throw InputError("expected ratios from 1:", kMaxRatio, " to ", kMaxRatio, ":1, got ", text);
  }
  return ratio;
}

Grid grid_for(ImageSize ratio, int cells) {
  const double length =
      1.0 * std::max(ratio.width, ratio.height) / std::min(ratio.width, ratio.height);
  const int shorter = std::max(1, static_cast<int>(std::sqrt(cells / length) + 1e-9));
  const int longer = std::min(static_cast<int>(std::lround(shorter * length)), cells / shorter);
  return ratio.width > ratio.height ? Grid{.height = shorter, .width = longer}
                                    : Grid{.height = longer, .width = shorter};
}

}  // namespace

void declare_aspect_buckets(OptionSet& options, std::vector<std::string>& ratios) {
  const auto parse = [&ratios](const std::string& text) {
    ratios = split(text, ", ");
    if (ratios.size() > kMaxRatios) {
      throw InputError("expected at most ", kMaxRatios, " ratios, got ", ratios.size());
    }
    std::ranges::for_each(ratios, parse_ratio);
  };
  options.add({.name = "aspect_buckets",
               .help = "More shapes to learn, as in 3:2,2:3. Each picture goes to the nearest",
               .placeholder = "LIST",
               .parse = parse,
               .text = [&ratios] { return join(ratios, ","); }});
}

std::vector<Grid> bucket_grids(Grid own, const std::vector<std::string>& ratios) {
  std::vector<Grid> grids{own};
  for (const std::string& ratio : ratios) {
    const Grid grid = grid_for(parse_ratio(ratio), own.cells());
    if (std::ranges::none_of(grids, [&](Grid other) {
          return int64_t{other.width} * grid.height == int64_t{other.height} * grid.width;
        })) {
      grids.push_back(grid);
    }
  }
  return grids;
}

std::vector<ImageSize> bucket_sizes(const ImageGeometry& geometry, const std::vector<Grid>& grids) {
  if (geometry.has_two_scales() && grids.size() > 1) {
    throw InputError(
        "an image tokenizer of two scales has only one shape. Leave out --aspect_buckets.");
  }
  std::vector<ImageSize> sizes{geometry.size()};
  for (const Grid grid : std::span(grids).subspan(1)) {
    sizes.emplace_back(grid.width * geometry.cell_side(), grid.height * geometry.cell_side());
  }
  return sizes;
}

std::string describe_sizes(const std::vector<ImageSize>& sizes) {
  std::vector<std::string> parts(sizes.size());
  std::ranges::transform(sizes, parts.begin(), &ImageSize::description);
  return join(parts, ", ");
}

std::optional<int> largest_bucket_within(const std::vector<Grid>& grids, Grid room) {
  const auto cells = [&](Grid grid) {
    return grid.height <= room.height && grid.width <= room.width ? grid.cells() : 0;
  };
  const auto largest = std::ranges::max_element(grids, {}, cells);
  return cells(*largest) > 0 ? std::optional<int>(largest - grids.begin()) : std::nullopt;
}

Tensor stretch_positions(const Tensor& table, Grid from, Grid to) {
  const Tensor planes = table.t().reshape({1, -1, from.height, from.width});
  return torch::upsample_bilinear2d(planes, {to.height, to.width}, /*align_corners=*/true)
      .reshape({-1, to.cells()})
      .t()
      .contiguous();
}

}  // namespace dalle
