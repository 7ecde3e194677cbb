#pragma once

#include <array>

#include "core/error.h"
#include "models/footprint.h"
#include "models/vae/layer_counter.h"
#include "ops/convolution.h"
#include "runtime/tensor.h"

namespace dalle {

// LPIPS (Zhang et al. 2018) on VGG-16: how different two pictures look. Its weights never learn.
class Lpips {
 public:
  // VGG-16's convolutions between its poolings.
  static constexpr std::array<int, 5> kStageLengths{2, 2, 3, 3, 3};
  static constexpr int kLeastSide = 16;

  struct Stage {
    std::vector<Convolution> convolutions;
    Tensor channel_weights;  // [1, channels, 1, 1]
  };

  explicit Lpips(std::vector<Stage> stages)
      : stages_(std::move(stages)),
        colours_(
            torch::tensor({0.485F, 0.456F, 0.406F, 0.229F, 0.224F, 0.225F}).view({2, 3, 1, 1})) {
    if (!stages_.empty()) {
      colours_ = colours_.to(stages_[0].channel_weights.device());
    }
  }

  // Pixels [batch, 3 or 4, side, side], twice, to [batch]. Alpha is left out.
  Tensor distance(const Tensor& pixels, const Tensor& others) const {
    if (const int64_t side = std::min(pixels.size(2), pixels.size(3)); side < kLeastSide) {
      throw InputError("LPIPS needs pictures of at least ", kLeastSide, " pixels, and these have ",
                       side, ". Raise --image_size, or go without it.");
    }
    const std::vector<Tensor> left = features(pixels);
    const std::vector<Tensor> right = features(others);
    Tensor sum = torch::zeros({pixels.size(0)}, left[0].options());
    for (size_t index = 0; index < stages_.size(); ++index) {
      sum = sum + ((left[index] - right[index]).square() * stages_[index].channel_weights)
                      .mean({2, 3})
                      .sum(1);
    }
    return sum;
  }

 private:
  // Of length 1 at each place, after each stage.
  std::vector<Tensor> features(const Tensor& pixels) const {
    Tensor x = ((pixels.narrow(1, 0, 3) - colours_[0]) / colours_[1])
                   .contiguous(torch::MemoryFormat::ChannelsLast);
    std::vector<Tensor> all;
    for (const Stage& stage : stages_) {
      x = all.empty() ? x : torch::max_pool2d(x, 2);
      for (const Convolution& filter : stage.convolutions) {
        x = convolve(x, filter).relu_();
      }
      const Tensor wide = x.to(torch::kFloat);
      all.push_back(wide * (wide.square().sum(1, /*keepdim=*/true) + 1e-12).rsqrt());
    }
    return all;
  }

  std::vector<Stage> stages_;
  Tensor colours_;  // ImageNet's means and deviations, [2, 3, 1, 1]
};

inline Footprint lpips_footprint(int64_t image_size) {
  LayerCounter counter(image_size, 3);
  // VGG-16: each stage's convolutions and their width.
  for (const auto& [count, width] : {std::pair{2, 64}, {2, 128}, {3, 256}, {3, 512}, {3, 512}}) {
    for (int layer = 0; layer < count; ++layer) {
      counter.convolve(width, 3);
    }
    counter.save(2.5).reshape(width, 0.5);
  }
  Footprint footprint = counter.total();
  footprint.frozen = std::exchange(footprint.parameters, 0);
  return footprint;
}

}  // namespace dalle
