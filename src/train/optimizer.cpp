#include "dalle/train/optimizer.h"

#include <torch/utils.h>

#include "dalle/checkpoint/models.h"
#include "dalle/core/log.h"
#include "dalle/runtime/deterministic.h"

namespace dalle {
namespace {

using torch::Tensor;

constexpr double kAdamEpsilon = 1e-8;
constexpr double kClipEpsilon = 1e-6;  // as in PyTorch's clip_grad_norm_

// Takes the gradient away from the weight. One that the loss never reached is zero.
Tensor take_gradient(const Tensor& weight) {
  const Tensor gradient = std::exchange(weight.mutable_grad(), Tensor());
  return gradient.defined() ? gradient : torch::zeros_like(weight);
}

// Biases, norms and scales do not.
bool decays(const Tensor& weight) {
  return weight.dim() > 1;
}

// The largest first, each to the rank that has least so far.
std::map<std::string, int> choose_owners(const torch::nn::Module& model, int ranks) {
  auto weights = model.named_parameters().pairs();
  std::ranges::stable_sort(weights, std::greater(),
                           [](const auto& weight) { return weight.second.numel(); });
  std::vector<int64_t> loads(ranks);
  std::map<std::string, int> owners;
  for (const auto& [name, weight] : weights) {
    const auto least = std::ranges::min_element(loads);
    *least += weight.requires_grad() ? weight.numel() : 0;
    owners[name] = static_cast<int>(least - loads.begin());
  }
  return owners;
}

struct AdamTensors {
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;
  std::vector<Tensor> means;
  std::vector<Tensor> squares;
};

}  // namespace

struct Optimizer::AdamStep {
  const OptimizerOptions& options;
  double learning_rate = 0;
  Tensor number;
  Tensor divisor;  // of the gradients
  Tensor overflowed;
  Tensor rounding;  // only for 8 bits

  void apply(const AdamTensors& tensors, bool with_decay) const {
    if (!tensors.weights.empty()) {
      torch::_fused_adamw_(tensors.weights, tensors.gradients, tensors.means, tensors.squares, {},
                           std::vector(tensors.weights.size(), number), learning_rate,
                           options.adam_beta1, options.adam_beta2,
                           with_decay ? options.weight_decay : 0, kAdamEpsilon, /*amsgrad=*/false,
                           /*maximize=*/false, divisor, overflowed);
    }
  }
};

void OptimizerOptions::declare(OptionSet& options) {
  options.begin_group("Optimizer", Lifetime::kRun);
  options.add_choice("optimizer", optimizer,
                     {{"adamw", OptimizerKind::kAdamW},
                      {"adamw8bit", OptimizerKind::kAdamW8Bit},
                      {"muon", OptimizerKind::kMuon}},
                     "AdamW, the same with a quarter of the state, or Muon for hidden matrices");
  options.add("muon_rate_factor", muon_rate_factor, {0, 1e3}, "Multiplies the rate for Muon");
  options.add("clip_grad_norm", clip_grad_norm, {0, 1e9},
              "The largest norm of all gradients together; 0 is no limit");
  options.add("weight_decay", weight_decay, {0, 10},
              "AdamW's decay, on all but biases, norms and scales");
  options.add("adam_beta1", adam_beta1, {0, 0.999999}, "Decay of the gradient's running mean");
  options.add("adam_beta2", adam_beta2, {0, 0.999999}, "Decay of its running square");
}

Optimizer::Optimizer(const torch::nn::Module& model, const OptimizerOptions& options,
                     bool scales_loss, std::string prefix, const StatePlacement& placement)
    : options_(options),
      scales_loss_(scales_loss),
      prefix_(std::move(prefix)),
      ranks_(*placement.shared_among) {
  add_weights(model, placement.offload_folder);
  if (ranks_.count() > 1) {
    int64_t held = 0;
    for (const Weight& weight : weights_) {
      held += owns(weight) ? weight.values.numel() : 0;
    }
    log::info(
        concat("Rank ", ranks_.rank(), " keeps the optimizer's state for ", held, " parameters"));
  }
  const auto on_device = torch::device(model.parameters().at(0).device());
  applied_steps_ = torch::zeros({}, on_device.dtype(torch::kLong));
  loss_scale_ = torch::full({}, kInitialLossScale, on_device.dtype(torch::kFloat));
  steps_since_overflow_ = torch::zeros({}, on_device.dtype(torch::kInt));
}

void Optimizer::add_weights(const torch::nn::Module& model,
                            const std::filesystem::path& offload_folder) {
  const std::set<std::string> for_muon = options_.optimizer == OptimizerKind::kMuon
                                             ? hidden_matrix_names(model)
                                             : std::set<std::string>{};
  const std::map<std::string, int> owners = choose_owners(model, ranks_.count());
  for (const auto& [name, values] : model.named_parameters().pairs()) {
    if (!values.requires_grad()) {
      continue;
    }
    const bool uses_adam = !for_muon.contains(name);
    const Moment::Storage storage{.in_8_bits = options_.optimizer == OptimizerKind::kAdamW8Bit,
                                  .offload_folder = uses_adam ? offload_folder : "",
                                  .is_held = owners.at(name) == ranks_.rank()};
    Weight weight{.name = name,
                  .values = values,
                  .owner = owners.at(name),
                  .mean = Moment(values, Moment::Kind::kMean, storage)};
    if (uses_adam) {
      weight.square.emplace(values, Moment::Kind::kSquare, storage);
    } else if (storage.is_held) {
      muon_.add(values, weight.mean.read(0, values.numel()).view(values.sizes()));
    }
    weights_.push_back(std::move(weight));
  }
}

void Optimizer::backward(const Tensor& loss) const {
  const DeterministicScope deterministic(/*strict=*/false);
  (scales_loss_ ? loss * loss_scale_ : loss).backward();
}

Tensor Optimizer::step(double learning_rate, torch::ScalarType compute_type) {
  const torch::NoGradGuard no_grad;
  std::vector<Tensor> gradients;
  std::vector<Tensor> for_muon;
  for (const Weight& weight : weights_) {
    gradients.push_back(take_gradient(weight.values));
    if (!weight.square && owns(weight)) {
      for_muon.push_back(gradients.back());
    }
  }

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
  run_adam(gradients, {.options = options_,
                       .learning_rate = learning_rate,
                       .number = applied_steps_.to(torch::kFloat),
                       .divisor = divisor,
                       .overflowed = overflowed,
                       .rounding = options_.optimizer == OptimizerKind::kAdamW8Bit
                                       ? Moment::rounding_at(applied_steps_)
                                       : Tensor()});
  muon_.step(for_muon,
             {.learning_rate = learning_rate * options_.muon_rate_factor,
              .weight_decay = options_.weight_decay,
              .divisor = divisor,
              .finite = finite,
              .product_type = compute_type == torch::kBFloat16 ? compute_type : torch::kFloat});
  if (scales_loss_) {
    torch::_amp_update_scale_(loss_scale_, steps_since_overflow_, overflowed, 2, 0.5,
                              kLossScaleGrowthSteps);
  }
  send_weights();
  return norm;
}

void Optimizer::run_adam(const std::vector<Tensor>& gradients, const AdamStep& step) const {
  AdamTensors matrices;
  AdamTensors vectors;
  for (size_t index = 0; index < weights_.size(); ++index) {
    const Weight& weight = weights_[index];
    if (!weight.square || !owns(weight)) {
      continue;
    }
    if (!weight.mean.is_plain()) {
      run_adam_in_pieces(weight, gradients[index], step);
      continue;
    }
    AdamTensors& group = decays(weight.values) ? matrices : vectors;
    group.weights.push_back(weight.values.view(-1));
    group.gradients.push_back(gradients[index].reshape(-1));
    group.means.push_back(weight.mean.read(0, weight.values.numel()));
    group.squares.push_back(weight.square->read(0, weight.values.numel()));
  }
  step.apply(matrices, /*with_decay=*/true);
  step.apply(vectors, /*with_decay=*/false);
}

// So that little of the state is in fp32 on the device at one time.
void Optimizer::run_adam_in_pieces(const Weight& weight, const Tensor& gradient,
                                   const AdamStep& step) {
  const int64_t piece = gradient.is_cpu() ? 1 << 18 : 1 << 24;
  const Moment& squares = weight.square.value();
  const Tensor flat_gradient = gradient.reshape(-1);
  for (int64_t first = 0; first < gradient.numel(); first += piece) {
    const int64_t count = std::min(piece, gradient.numel() - first);
    const Tensor mean = weight.mean.read(first, count);
    const Tensor square = squares.read(first, count);
    step.apply({.weights = {weight.values.view(-1).narrow(0, first, count)},
                .gradients = {flat_gradient.narrow(0, first, count)},
                .means = {mean},
                .squares = {square}},
               decays(weight.values));
    weight.mean.write(first, mean, step.rounding);
    squares.write(first, square, step.rounding);
  }
  weight.mean.release();
  squares.release();
}

void Optimizer::send_weights() const {
  std::map<int, std::vector<Tensor>> by_owner;
  for (const Weight& weight : weights_) {
    by_owner[weight.owner].push_back(weight.values);
  }
  for (const auto& [owner, weights] : by_owner) {
    ranks_.broadcast(weights, owner);
  }
}

std::map<std::string, const Moment*> Optimizer::moments_of(const Weight& weight) const {
  std::map<std::string, const Moment*> moments{
      {concat(prefix_, "first_moment.", weight.name), &weight.mean}};
  if (weight.square) {
    moments.emplace(concat(prefix_, "second_moment.", weight.name), &*weight.square);
  }
  return moments;
}

std::map<std::string, Tensor> Optimizer::counters() const {
  return {{prefix_ + "applied_steps", applied_steps_},
          {prefix_ + "loss_scale", loss_scale_},
          {prefix_ + "steps_since_overflow", steps_since_overflow_}};
}

void Optimizer::save(Checkpoint& checkpoint) const {
  applied_steps();  // waits until offloaded state has arrived
  for (const auto& [name, counter] : counters()) {
    checkpoint.put_tensor(name, counter);
  }
  for (const Weight& weight : weights_) {
    for (const auto& [stem, moment] : moments_of(weight)) {
      for (auto [name, tensor] : moment->tensors(stem)) {
        if (ranks_.leads() != owns(weight)) {
          tensor = owns(weight) ? tensor.cpu() : torch::empty(tensor.sizes(), tensor.dtype());
          ranks_.send_to_leader(tensor, weight.owner);
        }
        if (ranks_.leads()) {
          checkpoint.put_tensor(name, tensor);
        }
      }
    }
  }
}

void Optimizer::load(const Checkpoint& checkpoint) const {
  // An imported model has Adam's moments at most.
  const bool has_all = has_training_state(checkpoint);
  for (const auto& [name, counter] : counters()) {
    if (has_all || checkpoint.has_tensor(name)) {
      checkpoint.load_tensor(name, counter);
    }
  }
  for (const Weight& weight : weights_) {
    for (const auto& [name, moment] : moments_of(weight)) {
      if (owns(weight) && (has_all || Moment::is_in(checkpoint, name))) {
        moment->load(checkpoint, name);
      }
    }
  }
}

}  // namespace dalle
