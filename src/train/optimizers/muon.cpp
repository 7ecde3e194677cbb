#include "train/optimizers/muon.h"

#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include <cmath>
#include <span>

#include "ops/update.h"
#include "ops/weight_copies.h"
#include "runtime/ranks.h"

namespace dalle {
namespace {

// `shards` is [count, a shard's length], of matrices with so many rows and values. Each matrix goes
// to one rank, which orthogonalises it whole and sends the shards back.
Tensor orthogonalised_shards(const Tensor& shards, int64_t rows, int64_t size, const Ranks& ranks) {
  const int64_t each = (shards.size(0) + ranks.count() - 1) / ranks.count();
  const Tensor by_owner =
      torch::constant_pad_nd(shards, {0, 0, 0, each * ranks.count() - shards.size(0)})
          .view({ranks.count(), each, -1});
  const Tensor own = ranks.all_to_all(by_owner).transpose(0, 1).flatten(1).contiguous();
  const Tensor matrices = own.narrow(1, 0, size).unflatten(1, {rows, -1});
  matrices.copy_(orthogonalised(matrices));
  return ranks.all_to_all(own.unflatten(1, {ranks.count(), -1}).transpose(0, 1).contiguous())
      .flatten(0, 1);
}

}  // namespace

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
  constexpr double kMinNorm = 1e-12;
  Tensor x = matrices / (matrices.norm(2, {1, 2}, /*keepdim=*/true) + kMinNorm);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const Tensor gram = x.bmm(x.mT());
    x = x.baddbmm(gram.baddbmm(gram, gram, kCoefficients[1], kCoefficients[2]), x,
                  kCoefficients[0]);
  }
  return x;
}

void Muon::add(const Tensor& weight, const Tensor& momentum, at::IntArrayRef shape) {
  by_shape_[shape.vec()].push_back(weights_.size());
  weights_.push_back(weight);
  momenta_.push_back(momentum);
}

void Muon::step(at::TensorList gradients, const Step& step) const {
  constexpr double kAdamSize = 0.2;  // the root mean square of its updates, over the rate
  constexpr int64_t kMaxAtOnce = 1 << 26;
  if (weights_.empty()) {
    return;
  }
  const auto scalars = weights_[0].options().dtype(torch::kFloat);
  UpdateStep pass{.beta1 = kMomentum,
                  .rate = step.rate_factor.defined() ? step.rate_factor * step.learning_rate
                                                     : torch::full({}, step.learning_rate, scalars),
                  .divisor = step.divisor.to(scalars),
                  .skips = step.finite.logical_not().to(scalars)};
  for (const auto& [shape, all] : by_shape_) {
    const int64_t size = c10::multiply_integers(shape);
    const Ranks* ranks = step.sharded_among;
    const auto most = static_cast<size_t>(ranks == nullptr ? std::max<int64_t>(kMaxAtOnce / size, 1)
                                                           : ranks->count());
    pass.matrix_factor = kAdamSize * std::sqrt(std::max(shape[0], size / shape[0]));
    for (size_t first = 0; first < all.size(); first += most) {
      const std::span indices = std::span(all).subspan(first, std::min(most, all.size() - first));
      const Tensor directions = torch::empty({std::ssize(indices), weights_[all[0]].numel()},
                                             scalars.dtype(step.product_type));
      std::vector<UpdateTensors> tensors;
      for (const size_t index : indices) {
        tensors.push_back({.weight = weights_[index],
                           .gradient = gradients[index].contiguous(),
                           .mean = momenta_[index],
                           .matrix = directions[std::ssize(tensors)]});
      }
      pass.rule = UpdateRule::kMuonMomentum;
      update(tensors, pass);

      const Tensor updates =
          ranks == nullptr ? orthogonalised(directions.unflatten(1, {shape[0], -1})).contiguous()
                           : orthogonalised_shards(directions, shape[0], size, *ranks);
      for (int64_t place = 0; UpdateTensors& one : tensors) {
        one = {.weight = one.weight,
               .matrix = updates[place++],
               .copy = step.copies == nullptr ? Tensor() : step.copies->of(one.weight),
               .weight_decay = step.weight_decay};
      }
      pass.rule = UpdateRule::kMuonApply;
      update(tensors, pass);
    }
  }
}

}  // namespace dalle
