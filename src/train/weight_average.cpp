#include "dalle/train/weight_average.h"

#include <c10/util/ScopeExit.h>
#include <torch/utils.h>

namespace dalle {

WeightAverage::WeightAverage(const torch::nn::Module& model, double decay) : decay_(decay) {
  for (const auto& item : model.named_parameters()) {
    names_.push_back("unaveraged." + item.key());
    weights_.push_back(item.value());
    if (decay > 0) {
      others_.push_back(item.value().detach().clone());
    }
  }
}

void WeightAverage::update(int64_t step) const {
  if (decay_ > 0) {
    const torch::NoGradGuard no_grad;
    const auto steps = static_cast<double>(step);
    torch::_foreach_lerp_(others_, weights_, 1 - std::min(decay_, (1 + steps) / (10 + steps)));
  }
}

void WeightAverage::exchange() {
  for (size_t index = 0; index < others_.size(); ++index) {
    weights_[index].set_data(std::exchange(others_[index], weights_[index].variable_data()));
  }
}

void WeightAverage::with_average(const std::function<void()>& work) {
  exchange();
  const auto restore = c10::make_scope_exit([this] { exchange(); });
  work();
}

void WeightAverage::save(Checkpoint& checkpoint) const {
  for (size_t index = 0; index < others_.size(); ++index) {
    checkpoint.put_tensor(names_[index], weights_[index]);
  }
}

void WeightAverage::load(const Checkpoint& checkpoint) const {
  for (size_t index = 0; index < weights_.size() && checkpoint.has_tensor(names_[0]); ++index) {
    checkpoint.load_tensor(names_[index], weights_[index]);
  }
}

}  // namespace dalle
