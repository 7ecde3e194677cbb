#include "train/sharding/layer_gatherer.h"

#include <ranges>

#include "ops/autograd.h"
#include "ops/linear.h"
#include "runtime/autocast.h"

namespace dalle {
namespace {

struct Operand {
  LayerGatherer* gatherer;
  const WeightShards::Shard* shard;

  Tensor matrix_for(const Tensor& x) const { return gatherer->whole(*shard).to(x.scalar_type()); }
};

// The weight's gradient does not pass through autograd, so that torch::autograd::grad, which
// recomputation uses, sends it too. The input always needs one, since the embeddings are trained.
struct ShardedLinear : torch::autograd::Function<ShardedLinear> {
  static Tensor forward(AutogradContext* context, const Tensor& x, Operand weight) {
    context->save_for_backward({x});
    keep_value(context, weight);
    return multiply_rows(x, weight.matrix_for(x).t());
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const auto& weight = kept_value<Operand>(context);
    const Tensor x = context->get_saved_variables()[0];
    const Tensor grad = upstream[0].contiguous();
    const Tensor matrix = weight.matrix_for(x);

    WeightShards& shards = weight.gatherer->shards();
    const Tensor rows = shards.rows_for(*weight.shard, torch::kFloat);
    rows.view(-1).slice(0, matrix.numel()).zero_();
    multiply_widening(rows.view(-1).slice(0, 0, matrix.numel()).view(matrix.sizes()),
                      grad.view({-1, matrix.size(0)}).t(), x.view({-1, matrix.size(1)}),
                      /*adds=*/false);
    shards.add_gradient(*weight.shard, rows);
    return {multiply_rows(grad, matrix), Tensor()};
  }
};

}  // namespace

LayerGatherer::LayerGatherer(WeightShards& shards, const std::vector<std::vector<Tensor>>& layers,
                             torch::ScalarType type)
    : shards_(shards), type_(type) {
  for (const std::vector<Tensor>& matrices : layers) {
    std::ranges::transform(matrices, std::back_inserter(layers_.emplace_back()),
                           [&](const Tensor& matrix) { return &shards.of(matrix); });
  }
}

Tensor LayerGatherer::project(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const torch::ScalarType type = AutocastScope::current_type(x.device());
  const Tensor output = ShardedLinear::apply(
      x.to(type).contiguous(), Operand{.gatherer = this, .shard = &shards_.of(weight)});
  return bias.defined() ? output + bias.to(type) : output;
}

bool LayerGatherer::has(int layer, const Shard& shard) const {
  return layer != kNone && std::ranges::count(layers_[layer], &shard) > 0;
}

Tensor LayerGatherer::whole(const Shard& shard) {
  if (!has(current_, shard)) {
    int layer = has(next_, shard) ? next_ : 0;
    while (!has(layer, shard)) {
      ++layer;
    }
    enter(layer);
  }
  Gathered& matrix = gathered_.at(&shard);
  wait_for(matrix);
  return matrix.values;
}

// Training turns round at either end.
int LayerGatherer::layer_after(int layer) const {
  const int count = static_cast<int>(layers_.size());
  if (on_enter_ || layer == 0) {
    return (layer + 1) % count;
  }
  return layer == count - 1 || layer < current_ ? layer - 1 : layer + 1;
}

void LayerGatherer::enter(int layer) {
  next_ = layer_after(layer);
  current_ = layer;
  for (auto entry = gathered_.begin(); entry != gathered_.end();) {
    if (has(current_, *entry->first) || has(next_, *entry->first)) {
      ++entry;
    } else {
      wait_for(entry->second);
      entry = gathered_.erase(entry);
    }
  }
  // The room comes first, so that running out of it starts no collective on any other rank.
  std::vector<std::tuple<const Shard*, Tensor, Tensor>> wanted;
  for (const int one : {current_, next_}) {
    for (const Shard* shard : layers_[one]) {
      const auto is_it = [&](const auto& entry) { return std::get<0>(entry) == shard; };
      if (!gathered_.contains(shard) && std::ranges::none_of(wanted, is_it)) {
        wanted.emplace_back(shard, shard->values.detach().to(type_),
                            shards_.rows_for(*shard, type_));
      }
    }
  }
  if (on_enter_) {
    on_enter_(layer);
  }
  for (const auto& [shard, own, rows] : wanted) {
    gathered_[shard] = {
        .values = rows.view(-1).slice(0, 0, shard->weight.numel()).view(shard->weight.sizes()),
        .arrival = shards_.group().start_all_gather(rows, own)};
  }
}

void LayerGatherer::release() {
  std::ranges::for_each(gathered_ | std::views::values, wait_for);
  gathered_.clear();
  current_ = next_ = kNone;
}

void LayerGatherer::wait_for(Gathered& matrix) {
  if (const Ranks::Wait arrival = std::exchange(matrix.arrival, nullptr)) {
    arrival();
  }
}

}  // namespace dalle
