#include "dalle/train/optimizer.h"

#include <torch/utils.h>

#include "dalle/runtime/deterministic.h"

namespace dalle {
namespace {

using torch::Tensor;

constexpr double kAdamEpsilon = 1e-8;
constexpr double kClipEpsilon = 1e-6;  // as in PyTorch's clip_grad_norm_

// Takes the gradients away from the weights. One that the loss never reached is zero.
std::vector<Tensor> take_gradients(const std::vector<Tensor>& weights) {
  std::vector<Tensor> gradients;
  gradients.reserve(weights.size());
  for (const Tensor& weight : weights) {
    const Tensor gradient = std::exchange(weight.mutable_grad(), Tensor());
    gradients.push_back(gradient.defined() ? gradient : torch::zeros_like(weight));
  }
  return gradients;
}

}  // namespace

void OptimizerOptions::declare(OptionSet& options) {
  options.begin_group("Optimizer", Lifetime::kFixed);
  options.add_choice("optimizer", optimizer,
                     {{"adamw", OptimizerKind::kAdamW}, {"muon", OptimizerKind::kMuon}},
                     "What trains the hidden layers' matrices; AdamW trains the rest");
  options.begin_group("Optimizer", Lifetime::kRun);
  options.add("muon_rate_factor", muon_rate_factor, {0, 1e3}, "Multiplies the rate for Muon");
  options.add("clip_grad_norm", clip_grad_norm, {0, 1e9},
              "The largest norm of all gradients together; 0 is no limit");
  options.add("weight_decay", weight_decay, {0, 10},
              "AdamW's decay, on all but biases, norms and scales");
  options.add("adam_beta1", adam_beta1, {0, 0.999999}, "Decay of the gradient's running mean");
  options.add("adam_beta2", adam_beta2, {0, 0.999999}, "Decay of its running square");
}

Optimizer::Optimizer(const torch::nn::Module& model, const OptimizerOptions& options,
                     bool scales_loss, const std::string& prefix)
    : options_(options),
      scales_loss_(scales_loss),
      matrices_{.weight_decay = options.weight_decay} {
  const auto keep = [&](const std::string& name, const Tensor& tensor) {
    return state_[prefix + name] = tensor;
  };
  const std::set<std::string> for_muon = options.optimizer == OptimizerKind::kMuon
                                             ? hidden_matrix_names(model)
                                             : std::set<std::string>{};
  for (const auto& item : model.named_parameters()) {
    const Tensor& weight = item.value();
    if (!weight.requires_grad()) {
      continue;
    }
    if (for_muon.contains(item.key())) {
      muon_.add(weight, keep("first_moment." + item.key(), torch::zeros_like(weight)));
      continue;
    }
    Group& group = weight.dim() > 1 ? matrices_ : vectors_;
    group.weights.push_back(weight);
    group.first_moments.push_back(keep("first_moment." + item.key(), torch::zeros_like(weight)));
    group.second_moments.push_back(keep("second_moment." + item.key(), torch::zeros_like(weight)));
  }
  const auto on_device = torch::device(model.parameters().at(0).device());
  applied_steps_ = keep("applied_steps", torch::zeros({}, on_device.dtype(torch::kLong)));
  loss_scale_ =
      keep("loss_scale", torch::full({}, kInitialLossScale, on_device.dtype(torch::kFloat)));
  steps_since_overflow_ =
      keep("steps_since_overflow", torch::zeros({}, on_device.dtype(torch::kInt)));
}

void Optimizer::backward(const Tensor& loss) const {
  const DeterministicScope deterministic(/*strict=*/false);
  (scales_loss_ ? loss * loss_scale_ : loss).backward();
}

Tensor Optimizer::step(double learning_rate, torch::ScalarType compute_type) {
  const torch::NoGradGuard no_grad;
  std::vector<Tensor> gradients = take_gradients(matrices_.weights);
  std::ranges::move(take_gradients(vectors_.weights), std::back_inserter(gradients));
  std::ranges::move(take_gradients(muon_.weights()), std::back_inserter(gradients));

  const Tensor scale = scales_loss_ ? loss_scale_ : torch::ones_like(loss_scale_);
  Tensor norm = torch::stack(torch::_foreach_norm(gradients)).norm() / scale;
  const Tensor finite = norm.isfinite();
  const Tensor overflowed = (~finite).to(torch::kFloat);
  applied_steps_.add_(finite);

  // The fused kernel divides by one number, so unscaling and clipping cost no pass of their own.
  const Tensor divisor =
      options_.clip_grad_norm > 0
          ? scale * ((norm + kClipEpsilon) / options_.clip_grad_norm).clamp_min(1)
          : scale;
  const Tensor adam_step = applied_steps_.to(torch::kFloat);
  size_t first = 0;
  for (const Group* group : {&matrices_, &vectors_}) {
    const size_t count = group->weights.size();
    if (count > 0) {
      torch::_fused_adamw_(group->weights, at::TensorList(gradients).slice(first, count),
                           group->first_moments, group->second_moments, {},
                           std::vector(count, adam_step), learning_rate, options_.adam_beta1,
                           options_.adam_beta2, group->weight_decay, kAdamEpsilon,
                           /*amsgrad=*/false, /*maximize=*/false, divisor, overflowed);
    }
    first += count;
  }
  muon_.step(at::TensorList(gradients).slice(first),
             {.learning_rate = learning_rate * options_.muon_rate_factor,
              .weight_decay = options_.weight_decay,
              .divisor = divisor,
              .finite = finite,
              .product_type = compute_type == torch::kBFloat16 ? compute_type : torch::kFloat});
  if (scales_loss_) {
    torch::_amp_update_scale_(loss_scale_, steps_since_overflow_, overflowed, 2, 0.5,
                              kLossScaleGrowthSteps);
  }
  return norm;
}

void Optimizer::save(Checkpoint& checkpoint) const {
  for (const auto& [name, tensor] : state_) {
    checkpoint.put_tensor(name, tensor);
  }
}

void Optimizer::load(const Checkpoint& checkpoint) const {
  for (const auto& [name, tensor] : state_) {
    // An imported model has Adam's moments at most.
    if (checkpoint.has_tensor(name) || checkpoint.has_text("position")) {
      checkpoint.load_tensor(name, tensor);
    }
  }
}

}  // namespace dalle
