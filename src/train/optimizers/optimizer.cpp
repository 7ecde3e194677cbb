#include "train/optimizers/optimizer.h"

#include <torch/utils.h>

#include "checkpoint/models.h"
#include "core/log.h"
#include "ops/update.h"
#include "ops/weight_copies.h"
#include "runtime/deterministic.h"
#include "train/sharding/weight_shards.h"

namespace dalle {
namespace {

constexpr double kAdamEpsilon = 1e-8;
constexpr double kClipEpsilon = 1e-6;  // as in PyTorch's clip_grad_norm_

// Takes the gradient away from the weight. One that the loss never reached is zero.
Tensor take_gradient(const Tensor& weight) {
  const Tensor gradient = std::exchange(weight.mutable_grad(), Tensor());
  return gradient.defined() ? gradient.contiguous() : torch::zeros_like(weight);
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

// So that little of the state is in fp32 on the device at one time. `rounding` is only for 8 bits.
void run_adam_in_pieces(const UpdateTensors& whole, const Moment& means, const Moment& squares,
                        const UpdateStep& step, const Tensor& rounding) {
  const int64_t size = whole.weight.numel();
  const int64_t piece = whole.weight.is_cpu() ? 1 << 18 : 1 << 24;
  for (int64_t first = 0; first < size; first += piece) {
    const int64_t count = std::min(piece, size - first);
    const auto part = [&](const Tensor& tensor) {
      return tensor.defined() ? tensor.view(-1).narrow(0, first, count) : tensor;
    };
    const UpdateTensors tensors{.weight = part(whole.weight),
                                .gradient = part(whole.gradient),
                                .mean = means.read(first, count),
                                .square = squares.read(first, count),
                                .copy = part(whole.copy),
                                .weight_decay = whole.weight_decay};
    update({tensors}, step);
    means.write(first, tensors.mean, rounding);
    squares.write(first, tensors.square, rounding);
  }
  means.release();
  squares.release();
}

}  // namespace

void OptimizerOptions::declare(OptionSet& options) {
  options.begin_group("Optimizer", Lifetime::kRun);
  options.add_choice("optimizer", optimizer,
                     {{"adamw", OptimizerKind::kAdamW},
                      {"adamw8bit", OptimizerKind::kAdamW8Bit},
                      {"muon", OptimizerKind::kMuon}},
                     "AdamW, AdamW with 8-bit state, or Muon for the hidden weight matrices");
  options.add("muon_rate_factor", muon_rate_factor, {0, 1e3}, "Muon's learning rate factor");
  options.add("clip_grad_norm", clip_grad_norm, {0, 1e9},
              "Clip gradients to this global norm; 0 disables clipping");
  options.add("weight_decay", weight_decay, {0, 10},
              "Weight decay, on all but biases, norms and scales");
  options.add("adam_beta1", adam_beta1, {0, 0.999999}, "Adam's beta1 (first moment decay)");
  options.add("adam_beta2", adam_beta2, {0, 0.999999}, "Adam's beta2 (second moment)");
}

Optimizer::Optimizer(const torch::nn::Module& model, const OptimizerOptions& options,
                     bool scales_loss, std::string prefix, const StatePlacement& placement)
    : options_(options),
      scales_loss_(scales_loss),
      prefix_(std::move(prefix)),
      ranks_(*placement.shared_among),
      shards_(placement.shards) {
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
  learning_rate_ = torch::zeros({}, on_device.dtype(torch::kFloat));
  applied_steps_ = torch::zeros({}, on_device.dtype(torch::kLong));
  loss_scale_ = torch::full({}, kInitialLossScale, on_device.dtype(torch::kFloat));
  steps_since_overflow_ = torch::zeros({}, on_device.dtype(torch::kInt));
}

void Optimizer::add_weights(const torch::nn::Module& model, const fs::path& offload_folder) {
  const std::set<std::string> for_muon = options_.optimizer == OptimizerKind::kMuon
                                             ? hidden_matrix_names(model)
                                             : std::set<std::string>{};
  const std::map<std::string, int> owners = choose_owners(model, ranks_.count());
  for (const auto& [name, whole] : model.named_parameters().pairs()) {
    const Tensor values = shards_ == nullptr ? whole : shards_->of(whole).values;
    if (!values.requires_grad()) {
      continue;
    }
    const bool uses_adam = !for_muon.contains(name);
    const Moment::Storage storage{.in_8_bits = options_.optimizer == OptimizerKind::kAdamW8Bit,
                                  .offload_folder = uses_adam ? offload_folder : "",
                                  .is_held = owners.at(name) == ranks_.rank(),
                                  .whole_size = whole.numel()};
    Weight weight{.name = name,
                  .values = values,
                  .owner = owners.at(name),
                  .mean = Moment(values, Moment::Kind::kMean, storage),
                  .decays = decays(whole)};
    if (uses_adam) {
      weight.square.emplace(values, Moment::Kind::kSquare, storage);
    } else if (storage.is_held) {
      muon_.add(values, weight.mean.read(0, values.numel()).view(values.sizes()), whole.sizes());
    }
    weights_.push_back(std::move(weight));
  }
}

void Optimizer::backward(const Tensor& loss) const {
  const DeterministicScope deterministic(/*strict=*/false);
  (scales_loss_ ? loss * loss_scale_ : loss).backward();
}

void Optimizer::drop_gradients() const {
  for (const Weight& weight : weights_) {
    weight.values.mutable_grad().reset();
  }
}

Tensor Optimizer::step(double learning_rate, torch::ScalarType compute_type) {
  set_learning_rate(learning_rate);
  return apply(compute_type);
}

Tensor Optimizer::apply(torch::ScalarType compute_type) {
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
  const Tensor own_norm = total_norm(gradients);
  Tensor norm = (shards_ == nullptr ? own_norm : shards_->total_norm(own_norm)) / scale;
  const Tensor finite = norm < std::numeric_limits<double>::infinity();  // and not NaN
  const Tensor overflowed = (~finite).to(torch::kFloat);
  applied_steps_.add_(finite);

  // The fused kernel divides by one number, so unscaling and clipping cost no pass of their own.
  const Tensor divisor =
      options_.clip_grad_norm > 0
          ? scale * ((norm + kClipEpsilon) / options_.clip_grad_norm).clamp_min(1)
          : scale;
  run_adam(gradients, {.beta1 = options_.adam_beta1,
                       .beta2 = options_.adam_beta2,
                       .epsilon = kAdamEpsilon,
                       .rate = learning_rate_,
                       .step = applied_steps_.to(torch::kFloat),
                       .divisor = divisor,
                       .skips = overflowed});
  muon_.step(for_muon,
             {.learning_rate = options_.muon_rate_factor,
              .weight_decay = options_.weight_decay,
              .divisor = divisor,
              .finite = finite,
              .product_type = compute_type == torch::kBFloat16 ? compute_type : torch::kFloat,
              .rate_factor = learning_rate_,
              .copies = copies_,
              .sharded_among = shards_ == nullptr ? nullptr : &shards_->group()});
  if (scales_loss_) {
    torch::_amp_update_scale_(loss_scale_, steps_since_overflow_, overflowed, 2, 0.5,
                              kLossScaleGrowthSteps);
  }
  send_weights();
  return norm;
}

void Optimizer::run_adam(const std::vector<Tensor>& gradients, const UpdateStep& step) const {
  const Tensor rounding = options_.optimizer == OptimizerKind::kAdamW8Bit
                              ? Moment::rounding_at(applied_steps_)
                              : Tensor();
  std::vector<UpdateTensors> together;
  for (size_t index = 0; index < weights_.size(); ++index) {
    const Weight& weight = weights_[index];
    if (!weight.square || !owns(weight)) {
      continue;
    }
    UpdateTensors tensors{.weight = weight.values,
                          .gradient = gradients[index],
                          .copy = copies_ == nullptr ? Tensor() : copies_->of(weight.values),
                          .weight_decay = weight.decays ? options_.weight_decay : 0};
    if (weight.mean.is_plain()) {
      tensors.mean = weight.mean.read(0, weight.values.numel());
      tensors.square = weight.square->read(0, weight.values.numel());
      together.push_back(std::move(tensors));
    } else {
      run_adam_in_pieces(tensors, weight.mean, *weight.square, step, rounding);
    }
  }
  update(together, step);
}

void Optimizer::send_weights() const {
  std::map<int, std::vector<Tensor>> by_owner;
  for (const Weight& weight : weights_) {
    by_owner[weight.owner].push_back(weight.values);
  }
  for (const auto& [owner, weights] : by_owner) {
    ranks_.broadcast(weights, owner);
  }
  if (copies_ != nullptr && ranks_.count() > 1) {
    copies_->refresh();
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
        if (ranks_.is_rank_zero() != owns(weight)) {
          tensor = owns(weight) ? tensor.cpu() : torch::empty(tensor.sizes(), tensor.dtype());
          ranks_.send_to_rank_zero(tensor, weight.owner);
        }
        if (ranks_.is_rank_zero()) {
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
