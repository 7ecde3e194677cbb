#include "train/evaluation/copies.h"

#include <ranges>

namespace dalle {
namespace {

constexpr size_t kNeighbours = 10;

Tensor thumbnails_of(const Tensor& pixels) {
  const int64_t side = std::min({pixels.size(2), pixels.size(3), int64_t{32}});
  return torch::adaptive_avg_pool2d(pixels.to(torch::kFloat).clamp(0, 1), {side, side})
      .flatten(1)
      .cpu();
}

// The root of the mean squared difference, [left, right].
Tensor distances(const Tensor& left, const Tensor& right) {
  return torch::cdist(left.to(torch::kDouble), right.to(torch::kDouble)) / std::sqrt(left.size(1));
}

}  // namespace

CopyFinder::CopyFinder(const Tensor& samples)
    : thumbnails_(thumbnails_of(samples)), nearest_(samples.size(0)) {}

void CopyFinder::add_training_pictures(const Tensor& pixels) {
  const Tensor both = torch::stack({pixels, pixels.flip(3)}, 1);
  const Tensor all =
      distances(thumbnails_, thumbnails_of(both.flatten(0, 1))).unflatten(1, {-1, 2});
  const auto distance = all.accessor<double, 3>();
  for (int64_t picture = 0; picture < pixels.size(0); ++picture) {
    const Tensor own = both[picture].clone();  // a view would keep its whole batch
    for (int64_t sample = 0; sample < thumbnails_.size(0); ++sample) {
      auto& nearest = nearest_[sample];
      const auto apart = distance[sample][picture];
      const int mirrored = apart[1] < apart[0] ? 1 : 0;
      nearest.emplace(apart[mirrored], own[mirrored]);
      if (nearest.size() > kNeighbours) {
        nearest.erase(std::prev(nearest.end()));
      }
    }
  }
}

int64_t CopyFinder::count_copies(ImageTokenizer* tokenizer) const {
  constexpr double kTimesAsNear = 3;
  // However many duplicates the picture has.
  constexpr double kSamePicture = 1.0 / 255;
  int64_t copies = 0;
  for (int64_t sample = 0; sample < thumbnails_.size(0) && !nearest_[sample].empty(); ++sample) {
    const auto pictures = nearest_[sample] | std::views::values;
    Tensor pixels = torch::stack(std::vector(pictures.begin(), pictures.end()));
    if (tokenizer != nullptr) {
      pixels = tokenizer->decode(tokenizer->encode(pixels));
    }
    const Tensor apart = distances(thumbnails_.narrow(0, sample, 1), thumbnails_of(pixels));
    const double limit = std::max(apart.max().item<double>() / kTimesAsNear, kSamePicture);
    copies += apart.min().item<double>() < limit ? 1 : 0;
  }
  return copies;
}

}  // namespace dalle
