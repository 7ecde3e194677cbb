#include "train/sharding/weight_shards.h"

#include <torch/utils.h>

#include "core/log.h"
#include "runtime/buckets.h"
#include "runtime/memory.h"
#include "train/optimizers/moment.h"

namespace dalle {
namespace {

// Flattened, with zeros after it.
Tensor padded(const Tensor& tensor, int64_t length) {
  const Tensor flat = tensor.reshape(-1);
  return flat.numel() == length ? flat : torch::constant_pad_nd(flat, {0, length - flat.numel()});
}

}  // namespace

WeightShards::WeightShards(const Ranks& ranks, int degree, torch::Device device)
    : ranks_(ranks), degree_(degree), device_(device) {}

int64_t WeightShards::length_for(int64_t values) const {
  const int64_t round = degree_ * Moment::kBlock;
  return (values + round - 1) / round * Moment::kBlock;
}

Tensor WeightShards::own_part(const Tensor& whole, int64_t length) const {
  const int64_t first = ranks_.rank() % degree_ * length;
  return padded(whole.detach().reshape(-1).slice(0, first, first + length), length);
}

Tensor WeightShards::cut(const Tensor& weight) const {
  return own_part(weight, length_for(weight.numel()))
      .to(device_, torch::kFloat, /*non_blocking=*/false, /*copy=*/true)
      .requires_grad_();
}

void WeightShards::take(const Tensor& matrix) {
  Tensor& shard = taken_[matrix.unsafeGetTensorImpl()];
  // Layers may share a matrix, and a checkpoint may have given it values again.
  if (shard.defined() && matrix.stride(0) == 0) {
    return;
  }
  shard = cut(matrix);
  release_mapped(matrix);
  matrix.set_requires_grad(false);
  // It is on the device already, or else moving the model would fill it in.
  matrix.set_data(torch::full({}, NAN, torch::device(device_)).expand(matrix.sizes()));
}

void WeightShards::adopt(const ImageTokenModel& model) {
  for (const std::vector<Tensor>& layer : model.layer_matrices()) {
    std::ranges::for_each(layer, [this](const Tensor& matrix) { take(matrix); });
  }
  // These may be views of a file, and in 16 bits.
  const auto make_own = [](const Tensor& tensor) {
    const Tensor before = tensor.variable_data();
    tensor.set_data(before.to(torch::kFloat, /*non_blocking=*/false, /*copy=*/true));
    release_mapped(before);
  };
  std::ranges::for_each(model.buffers(), make_own);
  for (const auto& [name, weight] : model.named_parameters().pairs()) {
    if (const auto matrix = taken_.extract(weight.unsafeGetTensorImpl())) {
      shards_.push_back(
          {.name = name, .weight = weight, .values = matrix.mapped(), .is_resident = false});
    } else {
      make_own(weight);
      shards_.push_back({.name = name, .weight = weight, .values = cut(weight)});
      weight.set_requires_grad(true);
    }
  }
  std::ranges::stable_partition(shards_, &Shard::is_resident);
  lay_out_gradients();
}

void WeightShards::lay_out_gradients() {
  std::vector<int64_t> lengths;
  std::vector<Tensor> resident;
  for (const Shard& shard : shards_) {
    places_.emplace(shard.weight.unsafeGetTensorImpl(), lengths.size());
    lengths.push_back(shard.values.numel());
    if (shard.is_resident) {
      resident.push_back(shard.weight);
    }
  }
  gradients_ = torch::zeros({c10::sum_integers(lengths)}, torch::device(device_));
  for (size_t index = 0; const Tensor& part : gradients_.split_with_sizes(lengths)) {
    shards_[index++].gradient = part;
  }
  for (const std::vector<Tensor>& bucket : in_buckets(resident)) {
    resident_buckets_.emplace_back(&of(bucket[0]), bucket.size());
  }
}

bool WeightShards::is_matrix(const Tensor& weight) const {
  return places_.contains(weight.unsafeGetTensorImpl()) && !of(weight).is_resident;
}

std::vector<std::pair<std::string, Tensor>> WeightShards::named_values() const {
  std::vector<std::pair<std::string, Tensor>> values;
  values.reserve(shards_.size());
  for (const Shard& shard : shards_) {
    values.emplace_back(shard.name, shard.values);
  }
  return values;
}

void WeightShards::connect() {
  const int replica = ranks_.rank() / degree_;
  const int place = ranks_.rank() % degree_;
  const int replicas = ranks_.count() / degree_;
  group_ = ranks_.new_group(concat("shards_", replica), place, degree_);
  group_->connect(device_);
  replicas_ = ranks_.new_group(concat("replicas_", place), replica, replicas);
  replicas_->connect(device_);
  // One seed gives the replicas the same weights only if their processors round alike.
  std::vector<Tensor> values(shards_.size());
  std::ranges::transform(shards_, values.begin(), &Shard::values);
  replicas_->broadcast(values, 0);
  log::info(concat("Weights: sharded among ", degree_, " ranks",
                   replicas > 1 ? concat(", in ", replicas, " replicas") : ""));
}

void WeightShards::gather_resident() const {
  const torch::NoGradGuard no_grad;
  for (const std::span<const Shard> bucket : resident_buckets_) {
    std::vector<Tensor> values(bucket.size());
    std::ranges::transform(bucket, values.begin(), &Shard::values);
    const Tensor own = torch::cat(values);
    const Tensor rows = torch::empty({degree_, own.numel()}, own.options());
    group_->start_all_gather(rows, own)();
    for (int64_t first = 0; const Shard& shard : bucket) {
      const Tensor whole = rows.narrow(1, first, shard.values.numel()).flatten();
      shard.weight.view(-1).copy_(whole.narrow(0, 0, shard.weight.numel()));
      first += shard.values.numel();
    }
  }
}

void WeightShards::add_gradient(const Shard& shard, const Tensor& gradient) {
  wait_for_gradients(kGradientsInFlight - 1);
  reductions_.push_back(group_->start_reduce_scatter(
      shard.gradient, gradient, gradient.is_cpu() ? rows_for(shard, torch::kFloat) : Tensor()));
}

void WeightShards::wait_for_gradients(size_t most_left) {
  for (; reductions_.size() > most_left; reductions_.pop_front()) {
    reductions_.front()();
  }
}

Tensor WeightShards::total_norm(const Tensor& own_norm) const {
  const Tensor squares = own_norm.square();
  group_->sum(squares);
  replicas_->broadcast({squares}, 0);  // another group may have summed in another order
  return squares.sqrt();
}

void WeightShards::finish_gradients() {
  const torch::NoGradGuard no_grad;
  for (int64_t first = 0; const std::span<const Shard> bucket : resident_buckets_) {
    std::vector<Tensor> columns;
    for (const Shard& shard : bucket) {
      const Tensor whole = std::exchange(shard.weight.mutable_grad(), {});
      columns.push_back(padded(whole.defined() ? whole : torch::zeros_like(shard.weight),
                               degree_ * shard.values.numel())
                            .view({degree_, -1}));
    }
    const Tensor rows = columns.size() == 1 ? columns[0] : torch::cat(columns, 1);
    group_->start_reduce_scatter(gradients_.narrow(0, first, rows.size(1)), rows)();
    first += rows.size(1);
  }
  wait_for_gradients();
  replicas_->sum(gradients_);
  for (const Shard& shard : shards_) {
    shard.values.mutable_grad() = shard.gradient;
  }
}

}  // namespace dalle
