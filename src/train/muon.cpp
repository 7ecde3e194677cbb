#include "dalle/train/muon.h"

#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include <cmath>
#include <span>

namespace dalle {

using torch::Tensor;

std::set<std::string> hidden_matrix_names(const torch::nn::Module& model) {
  namespace nn = torch::nn;
  constexpr int64_t kThinnest = 16;
  std::set<std::string> names;
  for (const auto& item : model.named_modules("", /*include_self=*/false)) {
    const nn::Module& layer = *item.value();
    if (item.key().ends_with("head") ||
        (layer.as<nn::Linear>() == nullptr && layer.as<nn::Conv2d>() == nullptr &&
         layer.as<nn::ConvTranspose2d>() == nullptr)) {
      continue;
    }
    if (const Tensor weight = layer.named_parameters()["weight"];
        std::min(weight.size(0), weight.size(1)) >= kThinnest) {
      names.insert(item.key() + ".weight");
    }
  }
  return names;
}

Tensor orthogonalised(const Tensor& matrices) {
  if (matrices.size(1) > matrices.size(2)) {
    return orthogonalised(matrices.mT()).mT();
  }
  // This quintic leaves singular values between about 0.7 and 1.2, and gets there in few steps.
  constexpr std::array kCoefficients{3.4445, -4.775, 2.0315};
  constexpr int kIterations = 5;
  // Well above the values whose squares vanish from the norm; with those the iteration would blow
  // up.
  constexpr double kLeastNorm = 1e-12;
  Tensor x = matrices / (matrices.norm(2, {1, 2}, /*keepdim=*/true) + kLeastNorm);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const Tensor gram = x.bmm(x.mT());
    x = x.baddbmm(gram.baddbmm(gram, gram, kCoefficients[1], kCoefficients[2]), x,
                  kCoefficients[0]);
  }
  return x;
}

void Muon::add(const Tensor& weight, const Tensor& momentum) {
  by_shape_[weight.sizes().vec()].push_back(weights_.size());
  weights_.push_back(weight);
  momenta_.push_back(momentum);
}

void Muon::step(at::TensorList gradients, const Step& step) const {
  constexpr double kAdamSize = 0.2;  // the root mean square of its updates, over the rate
  constexpr int64_t kMostAtOnce = 1 << 26;
  const Tensor applies = step.finite.to(torch::kFloat);
  for (const auto& [shape, all] : by_shape_) {
    const auto most =
        static_cast<size_t>(std::max<int64_t>(kMostAtOnce / weights_[all[0]].numel(), 1));
    for (size_t first = 0; first < all.size(); first += most) {
      const std::span indices = std::span(all).subspan(first, std::min(most, all.size() - first));
      std::vector<Tensor> directions;
      for (const size_t index : indices) {
        const Tensor gradient = (gradients[index] / step.divisor).nan_to_num_(0, 0, 0);
        momenta_[index].lerp_(gradient, applies * (1 - kMomentum));
        directions.push_back(gradient.lerp_(momenta_[index], kMomentum).flatten(1));
      }
      const Tensor stacked = torch::stack(directions);
      const Tensor updates = orthogonalised(stacked.to(step.product_type)).to(torch::kFloat);
      const double size = kAdamSize * std::sqrt(std::max(stacked.size(1), stacked.size(2)));
      for (size_t place = 0; place < indices.size(); ++place) {
        const Tensor& weight = weights_[indices[place]];
        weight.addcmul_((updates[static_cast<int64_t>(place)].reshape(shape) * size)
                            .add_(weight, step.weight_decay),
                        applies, -step.learning_rate);
      }
    }
  }
}

}  // namespace dalle
