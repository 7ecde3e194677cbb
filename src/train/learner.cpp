#include "learner.h"

#include <torch/utils.h>

#include "dalle/checkpoint/models.h"
#include "dalle/runtime/autocast.h"

namespace dalle {
namespace {

constexpr const char* kAdversaryPrefix = "adversary_optimizer.";

// One seed gives all ranks the same weights only if their processors round alike.
Task& with_leaders_weights(Task& task, const Ranks& ranks) {
  for (const torch::nn::Module* model : {&task.trained_model(), task.adversary()}) {
    if (model != nullptr) {
      ranks.broadcast(model->parameters(), 0);
      ranks.broadcast(model->buffers(), 0);
    }
  }
  return task;
}

Optimizer make_optimizer(const torch::nn::Module& model, const OptimizerOptions& options,
                         const std::string& prefix, const RunFolder& folder,
                         const RunSetup& setup) {
  const ScalingOptions& scaling = setup.options.scaling;
  return {model,
          options,
          setup.runtime.compute_type == torch::kHalf,
          prefix,
          {.shared_among = scaling.shard_optimizer ? setup.ranks : &Ranks::alone(),
           .offload_folder = scaling.offload_optimizer ? folder.logs() : ""}};
}

void backward(const torch::Tensor& loss, const Optimizer& optimizer, GradientSum& sum,
              bool is_last) {
  if (is_last) {
    sum.during([&] { optimizer.backward(loss); });
  } else {
    optimizer.backward(loss);
  }
}

}  // namespace

Learner::Learner(Task& task, const SharedBatch& batch, const RunFolder& folder,
                 const RunSetup& setup)
    : task_(with_leaders_weights(task, *setup.ranks)),
      batch_(batch),
      setup_(setup),
      options_(setup.options),
      optimizer_(
          make_optimizer(task.trained_model(), options_.optimizer, "optimizer.", folder, setup)),
      gradients_(task.trained_model(), *setup.ranks),
      average_(task.trained_model(), options_.ema_decay),
      plateau_(setup.runtime.device) {
  if (const torch::nn::Module* adversary = task.adversary()) {
    // Its target moves, so it gets the short memory that is usual for a GAN.
    adversary_optimizer_.emplace(make_optimizer(*adversary, {.adam_beta1 = 0.5, .adam_beta2 = 0.9},
                                                kAdversaryPrefix, folder, setup));
    adversary_gradients_.emplace(*adversary, *setup.ranks);
  }
  if (setup.resumed) {
    load(*setup.resumed);
  }
}

void Learner::load(const Checkpoint& checkpoint) {
  const bool had_muon = checkpoint.values("run")["optimizer"] == "muon";
  if (has_training_state(checkpoint) &&
      had_muon != (options_.optimizer.optimizer == OptimizerKind::kMuon)) {
    throw InputError("--optimizer cannot change ", had_muon ? "from" : "to",
                     " muon within a run. Leave it out, or start a new run with --init_from.");
  }
  optimizer_.load(checkpoint);
  average_.load(checkpoint);
  plateau_.load(checkpoint);
  if (adversary_optimizer_ && checkpoint.has_tensor(concat(kAdversaryPrefix, "applied_steps"))) {
    adversary_optimizer_->load(checkpoint);
  }
}

void Learner::add_gradients(const Batch& rows, const Position& position, const Part& part) {
  const BatchShare& share = batch_.share();
  const NoiseKey noise{
      .seed = derive_seed(setup_.seed, "training"),
      .first_sample = position.samples_seen + part.index * share.batch_size + share.first()};
  const TaskLoss loss = [&] {
    const AutocastScope precision(setup_.runtime.device, setup_.runtime.compute_type);
    return task_.loss(rows, position.step, part.is_prior ? noise.fork("prior") : noise);
  }();
  const double weight = (part.is_prior ? options_.prior_weight : 1) * share.fraction() /
                        static_cast<double>(options_.ga_steps);
  const torch::Tensor weighted = loss.total * weight;
  backward(weighted, optimizer_, gradients_, part.is_last);
  coming_loss_ = coming_loss_.defined() ? coming_loss_ + weighted.detach() : weighted.detach();
  adversary_learns_ = loss.adversary.defined();
  if (adversary_learns_) {
    backward(loss.adversary * weight, adversary_optimizer_.value(), adversary_gradients_.value(),
             part.is_last);
  }

  if (part.is_prior) {
    means_.add("prior_loss", loss.total);
    return;
  }
  means_.add("loss", loss.total);
  for (const auto& [name, value] : loss.parts) {
    means_.add(name, value);
  }
}

void Learner::prepare_update(const Position& position) {
  task_.prepare_update(position.step);
  coming_loss_ = batch_.sum(coming_loss_);
}

void Learner::update_weights(const Position& position) {
  loss_ = std::exchange(coming_loss_, {});
  const double time_share = position.seconds / static_cast<double>(options_.max_time.value_or(1));
  learning_rate_ = options_.schedule.learning_rate_at(position.step, time_share) *
                   task_.rate_factor(position.step);
  if (options_.schedule.lr_decay) {
    learning_rate_ = plateau_.decayed(learning_rate_);
    plateau_.add(loss_);
    if (position.samples_seen % position.epoch_size + options_.samples_per_step() >=
        position.epoch_size) {
      plateau_.end_epoch();
    }
  }
  grad_norm_ = optimizer_.step(learning_rate_, setup_.runtime.compute_type);
  if (adversary_learns_) {
    adversary_optimizer_.value().step(learning_rate_);
  }
  task_.finish_step(position.step);
  average_.update(position.step);
}

Metrics Learner::optimizer_metrics() const {
  return {{"learning_rate", learning_rate_},
          {"grad_norm", grad_norm_.item<double>()},
          {"loss_scale", optimizer_.loss_scale()}};
}

Metrics Learner::evaluate(const std::filesystem::path& preview) {
  const torch::NoGradGuard no_grad;
  const AutocastScope precision(setup_.runtime.device, setup_.runtime.compute_type);
  Metrics results;
  average_.with_average([&] { results = task_.evaluate(preview); });
  return results;
}

void Learner::save(Checkpoint& checkpoint) {
  average_.with_average([&] { task_.save(checkpoint); });
  average_.save(checkpoint);
  optimizer_.save(checkpoint);
  if (adversary_optimizer_) {
    adversary_optimizer_->save(checkpoint);
  }
  if (options_.schedule.lr_decay) {
    plateau_.save(checkpoint);
  }
}

}  // namespace dalle
