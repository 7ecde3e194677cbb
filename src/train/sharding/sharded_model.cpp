#include "train/sharding/sharded_model.h"

#include <c10/util/ScopeExit.h>
#include <malloc.h>

namespace dalle {

ShardedModel::ShardedModel(const Ranks& ranks, int degree, const Runtime& runtime)
    : ranks_(ranks),
      degree_(degree),
      compute_type_(runtime.compute_type),
      shards_(ranks, degree, runtime.device),
      state_(shards_) {}

void ShardedModel::adopt(const ImageTokenModel& model) {
  shards_.adopt(model);
  layers_.emplace(shards_, model.layer_matrices(), compute_type_);
}

void ShardedModel::begin_pass() {
  if (!std::exchange(is_within_step_, true)) {
    shards_.zero_gradients();
    shards_.gather_resident();
  }
}

void ShardedModel::end_pass(bool ends_step) {
  shards_.wait_for_gradients();
  if (ends_step) {
    layers_.value().release();
    shards_.finish_gradients();
    is_within_step_ = false;
    // Or the holes that each step leaves in a CPU's heap would add up.
    if (shards_.all().front().values.is_cpu()) {
      malloc_trim(0);
    }
  }
}

void ShardedModel::on_rank_zero(const std::function<void()>& work) {
  LayerGatherer& layers = layers_.value();
  layers.release();  // a signal may have cut a step short
  layers.set_inference([this](int layer) {
    if (ranks_.is_rank_zero()) {
      ask_({kLayer, layer});
    }
  });
  const auto back_to_training = c10::make_scope_exit([&] {
    layers.set_inference(nullptr);
    ask_ = nullptr;
  });
  ranks_.with_requests(
      [&](const Ranks::Ask& ask) {
        ask_ = ask;
        work();
      },
      [this](const Ranks::Request& request) { answer(request); });
  layers.release();
}

void ShardedModel::answer(const Ranks::Request& request) {
  const auto [wanted, index] = request;
  if (ranks_.rank() >= degree_) {
    return;  // rank 0's own group has everything
  }
  if (wanted == kResident) {
    layers_.value().release();
    shards_.gather_resident();
  } else if (wanted == kLayer) {
    layers_.value().enter(static_cast<int>(index));
  } else {
    state_.gather(state_.held().at(index));
  }
}

void ShardedModel::gather_resident() {
  ask_({kResident, 0});
  try {
    answer({kResident, 0});
  } catch (const c10::OutOfMemoryError&) {
    throw RankLost("rank 0 ran out of memory while the others were sending it weights");
  }
}

void ShardedModel::defer_tensors(Checkpoint& checkpoint, bool are_finite) {
  for (int64_t index = 0; index < std::ssize(state_.held()); ++index) {
    const ShardedState::Entry& entry = state_.held()[index];
    const auto fetch = [this, index, &entry] {
      ask_({kTensor, index});
      return state_.gather(entry);
    };
    if (checkpoint.has_tensor(entry.name)) {
      checkpoint.put_deferred(entry.name, {.shape = entry.whole_shape,
                                           .type = entry.own.scalar_type(),
                                           .fetch = fetch,
                                           .is_finite = are_finite});
    }
  }
}

}  // namespace dalle
