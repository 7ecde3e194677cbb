#include "train/sharding/sharded_state.h"

#include "train/optimizers/moment.h"

namespace dalle {
namespace {

constexpr const char* kModelPrefix = "transformer.";

}  // namespace

std::vector<ShardedState::Entry> ShardedState::possible_entries() const {
  std::vector<Entry> entries;
  for (const WeightShards::Shard& shard : shards_.all()) {
    const int64_t blocks = (shard.weight.numel() + Moment::kBlock - 1) / Moment::kBlock;
    const int64_t own_blocks = shard.values.numel() / Moment::kBlock;
    for (const std::string prefix :
         {kModelPrefix, "unaveraged.", "optimizer.first_moment.", "optimizer.second_moment."}) {
      const std::string name = prefix + shard.name;
      entries.push_back({.name = name,
                         .whole_shape = shard.weight.sizes().vec(),
                         .own_shape = shard.values.sizes().vec(),
                         .shard = &shard});
      entries.push_back({.name = name + ".codes",
                         .whole_shape = {blocks, Moment::kBlock},
                         .own_shape = {own_blocks, Moment::kBlock}});
      entries.push_back(
          {.name = name + ".scales", .whole_shape = {blocks, 1}, .own_shape = {own_blocks, 1}});
    }
  }
  return entries;
}

Checkpoint ShardedState::own_part(Checkpoint checkpoint) const {
  for (const Entry& entry : possible_entries()) {
    if (entry.name.starts_with(kModelPrefix) || !checkpoint.has_tensor(entry.name)) {
      continue;
    }
    const Tensor whole = checkpoint.tensor(entry.name);
    if (whole.sizes() != entry.whole_shape) {
      throw InputError(checkpoint.path(), " does not match its own config: '", entry.name, "' is ",
                       whole.sizes(), " instead of ", at::IntArrayRef(entry.whole_shape));
    }
    checkpoint.put_tensor(
        entry.name,
        shards_.own_part(whole, c10::multiply_integers(entry.own_shape)).view(entry.own_shape));
  }
  return checkpoint;
}

void ShardedState::put_weights(Checkpoint& checkpoint) const {
  for (const WeightShards::Shard& shard : shards_.all()) {
    checkpoint.put_tensor(kModelPrefix + shard.name, shard.values);
  }
}

void ShardedState::hold(const Checkpoint& own) {
  for (Entry& entry : possible_entries()) {
    if (own.has_tensor(entry.name)) {
      entry.own = own.tensor(entry.name);
      held_.push_back(std::move(entry));
    }
  }
}

bool ShardedState::is_finite() const {
  const bool own = std::ranges::all_of(held_, [](const Entry& entry) {
    const auto [least, most] = entry.own.aminmax();  // which need no copy, and keep a NaN
    return (least.isfinite() & most.isfinite()).item<bool>();
  });
  return shards_.group().gather(torch::tensor({own})).all().item<bool>();
}

Tensor ShardedState::gather(const Entry& entry) const {
  const Ranks& group = shards_.group();
  const Tensor own = entry.own.cpu().view(-1);
  if (!group.is_rank_zero()) {
    group.send_to_rank_zero(own, group.rank());
    return {};
  }
  // A CPU has room for a matrix already.
  const bool has_room =
      entry.shard != nullptr && !entry.shard->is_resident && entry.shard->values.is_cpu();
  const Tensor rows = has_room ? shards_.rows_for(*entry.shard, torch::kFloat)
                               : torch::empty({group.count(), own.numel()}, own.dtype());
  rows[0].copy_(own);
  for (int source = 1; source < group.count(); ++source) {
    group.send_to_rank_zero(rows[source], source);
  }
  return rows.view(-1)
      .slice(0, 0, c10::multiply_integers(entry.whole_shape))
      .view(entry.whole_shape);
}

}  // namespace dalle
