#include "train/evaluation/tokenizer_score.h"

#include <cmath>

#include "core/error.h"
#include "runtime/autocast.h"

namespace dalle {

Tensor structural_similarity(const Tensor& pixels, const Tensor& others) {
  constexpr int64_t kWindow = 11;
  constexpr double kDeviation = 1.5;
  constexpr double kMeanFloor = 0.01 * 0.01;
  constexpr double kVarianceFloor = 0.03 * 0.03;
  const int64_t size = std::min({kWindow, pixels.size(2), pixels.size(3)});
  const Tensor offsets = torch::arange(size, pixels.options()) - static_cast<double>(size - 1) / 2;
  const Tensor window = (-offsets.square() / (2 * kDeviation * kDeviation)).softmax(0);
  const auto mean = [&](const Tensor& x) {
    return x.unfold(2, size, 1).matmul(window).unfold(3, size, 1).matmul(window);
  };
  const Tensor left = mean(pixels);
  const Tensor right = mean(others);
  const Tensor squares = left.square() + right.square();
  const Tensor covariance = mean(pixels * others) - left * right;
  const Tensor variances = mean(pixels.square() + others.square()) - squares;
  return ((2 * left * right + kMeanFloor) * (2 * covariance + kVarianceFloor) /
          ((squares + kMeanFloor) * (variances + kVarianceFloor)))
      .mean({1, 2, 3});
}

TokenizerScore::TokenizerScore(int64_t codebook_size, const Lpips* lpips)
    : lpips_(lpips), code_counts_(torch::zeros({codebook_size}, torch::kLong)) {}

void TokenizerScore::add(const Tensor& pixels, const Tensor& tokens, const Tensor& decoded) {
  const AutocastScope fp32(pixels.device(), torch::kFloat);
  pictures_ += static_cast<double>(pixels.size(0));
  squared_error_ += (decoded - pixels).square().mean({1, 2, 3}).sum().item<double>();
  similarity_ += structural_similarity(pixels, decoded).sum().item<double>();
  const Tensor sums = pixels.sum(0, /*keepdim=*/false, torch::kDouble);
  pixel_sums_ = pixel_sums_.defined() ? pixel_sums_ + sums : sums;
  squared_pixels_ += pixels.to(torch::kDouble).square().mean({1, 2, 3}).sum().item<double>();
  if (lpips_ != nullptr) {
    perceptual_distance_ += lpips_->distance(pixels, decoded).sum().item<double>();
  }
  code_counts_ += tokens.flatten().cpu().bincount({}, code_counts_.size(0));
}

double TokenizerScore::perplexity() const {
  const Tensor shares = code_counts_ / code_counts_.sum();
  return std::exp(-shares.xlogy(shares).sum().item<double>());
}

Metrics TokenizerScore::metrics() const {
  if (pictures_ == 0) {
    return {};
  }
  const auto used = code_counts_.count_nonzero().item<double>();
  Metrics all{{"psnr", -10 * std::log10(squared_error_ / pictures_)},
              {"ssim", similarity_ / pictures_},
              {"codes_used", used},
              {"codebook_use", used / static_cast<double>(code_counts_.size(0))},
              {"codebook_perplexity", perplexity()}};
  if (lpips_ != nullptr) {
    all.emplace_back("lpips", perceptual_distance_ / pictures_);
  }
  return all;
}

std::optional<std::string> TokenizerScore::warning() const {
  constexpr double kMinPictures = 8;
  // Pictures that differ less than this are matched by their mean to 30 dB.
  constexpr double kMinVariance = 1e-3;
  constexpr double kUselessShare = 0.8;
  if (std::optional<std::string> collapse = collapse_warning();
      collapse || pictures_ < kMinPictures) {
    return collapse;
  }
  const double variance =
      squared_pixels_ / pictures_ - (pixel_sums_ / pictures_).square().mean().item<double>();
  if (variance < kMinVariance || squared_error_ / pictures_ < kUselessShare * variance) {
    return std::nullopt;
  }
  return "the image tokenizer's reconstructions are hardly better than the mean of the pictures, "
         "and no sample can be better than they are. Train it for longer, or with a lower "
         "--learning_rate or --kl_loss_weight.";
}

std::optional<std::string> TokenizerScore::collapse_warning() const {
  // Few cells cannot use many codes, however healthy the codebook.
  constexpr int64_t kCellsPerCode = 4;
  constexpr int64_t kCollapsedBelowOneIn = 8;
  const int64_t size = code_counts_.size(0);
  const auto used = code_counts_.count_nonzero().item<int64_t>();
  const int64_t expected = std::min(size, code_counts_.sum().item<int64_t>() / kCellsPerCode);
  if (used * kCollapsedBelowOneIn > expected || expected == 0) {
    return std::nullopt;
  }
  return concat("the codebook has collapsed: the pictures use only ", used, " of its ", size,
                " codes, so they lose detail that no transformer can bring back. Unless the run "
                "just began or the pictures are very simple, lower train_vae's --learning_rate, or "
                "give it --model fsq or evqvae if it has another.");
}

}  // namespace dalle
