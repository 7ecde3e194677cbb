#include "train/optimizers/weight_average.h"

#include <c10/util/ScopeExit.h>

#include "ops/update.h"

namespace dalle {

ModelEma::ModelEma(const std::vector<std::pair<std::string, Tensor>>& weights, double decay)
    : decay_(decay) {
  for (const auto& [name, weight] : weights) {
    names_.push_back("unaveraged." + name);
    weights_.push_back(weight);
    if (decay > 0) {
      others_.push_back(weight.detach().clone());
    }
  }
  if (!others_.empty()) {
    share_ = torch::zeros({}, others_[0].options().dtype(torch::kFloat));
  }
}

void ModelEma::update(int64_t step) const {
  set_step(step);
  apply();
}

void ModelEma::set_step(int64_t step) const {
  if (share_.defined()) {
    const auto steps = static_cast<double>(step);
    share_.fill_(1 - std::min(decay_, (1 + steps) / (10 + steps)));
  }
}

void ModelEma::apply() const {
  std::vector<UpdateTensors> tensors;
  tensors.reserve(others_.size());
  for (size_t index = 0; index < others_.size(); ++index) {
    tensors.push_back({.weight = weights_[index], .mean = others_[index]});
  }
  dalle::update(tensors, {.rule = UpdateRule::kAverage, .rate = share_});
}

void ModelEma::swap_weights() {
  for (size_t index = 0; index < others_.size(); ++index) {
    weights_[index].set_data(std::exchange(others_[index], weights_[index].variable_data()));
  }
}

void ModelEma::with_average(const std::function<void()>& work) {
  swap_weights();
  const auto restore = c10::make_scope_exit([this] { swap_weights(); });
  work();
}

void ModelEma::save(Checkpoint& checkpoint) const {
  for (size_t index = 0; index < others_.size(); ++index) {
    checkpoint.put_tensor(names_[index], weights_[index]);
  }
}

void ModelEma::load(const Checkpoint& checkpoint) const {
  for (size_t index = 0; index < weights_.size() && checkpoint.has_tensor(names_[0]); ++index) {
    checkpoint.load_tensor(names_[index], weights_[index]);
  }
}

}  // namespace dalle
