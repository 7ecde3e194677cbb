#include "train/loop/engine.h"

#include <torch/utils.h>

#include "checkpoint/models.h"
#include "runtime/autocast.h"
#include "runtime/op_table.h"
#include "train/sharding/sharded_model.h"

namespace dalle {
namespace {

constexpr const char* kAdversaryPrefix = "adversary_optimizer.";

// One seed gives all ranks the same weights only if their processors round alike.
Task& with_rank_zero_weights(Task& task, const RunSetup& setup) {
  const Ranks& ranks = *setup.ranks;
  for (const torch::nn::Module* model : {&task.trained_model(), task.adversary()}) {
    if (model != nullptr) {
      ranks.broadcast(setup.sharded ? std::vector<Tensor>{} : model->parameters(), 0);
      ranks.broadcast(model->buffers(), 0);
    }
  }
  return task;
}

Optimizer make_optimizer(const torch::nn::Module& model, const OptimizerOptions& options,
                         const std::string& prefix, const fs::path& offload_folder,
                         const RunSetup& setup) {
  const ScalingOptions& scaling = setup.options.scaling;
  return {
      model,
      options,
      setup.runtime.compute_type == torch::kHalf,
      prefix,
      {.shared_among = scaling.shard_optimizer && !setup.sharded ? setup.ranks : &Ranks::alone(),
       .offload_folder = scaling.offload_optimizer ? offload_folder : "",
       .shards = setup.sharded ? &setup.sharded->shards() : nullptr}};
}

void backward(const Tensor& loss, const Optimizer& optimizer, GradientSum& sum, bool is_last) {
  if (is_last) {
    sum.overlap_with([&] { optimizer.backward(loss); });
  } else {
    optimizer.backward(loss);
  }
}

}  // namespace

// Several ranks communicate within a step, and offloaded state passes through the host.
LaunchMode LaunchMode::of(const RunSetup& setup) {
  const TrainOptions& options = setup.options;
  const bool staged = setup.runtime.device.is_cuda() && setup.ranks->count() == 1 &&
                      options.ga_steps <= StepGraphs::kMaxBatches;
  const bool captures =
      staged && !options.scaling.no_cuda_graph && !options.scaling.offload_optimizer;
  return {.staged = staged,
          .capturer = captures ? cuda_graph_capturer(setup.runtime.device) : nullptr};
}

Engine::Engine(Task& task, const SharedBatch& batch, const RunSetup& setup,
               const fs::path& offload_folder, const LaunchMode& mode)
    : task_(with_rank_zero_weights(task, setup)),
      batch_(batch),
      setup_(setup),
      options_(setup.options),
      sharded_(setup.sharded.get()),
      optimizer_(make_optimizer(task.trained_model(), options_.optimizer, "optimizer.",
                                offload_folder, setup)),
      gradients_(task.trained_model(), setup.sharded ? Ranks::alone() : *setup.ranks),
      average_(setup.sharded ? sharded_->shards().named_values()
                             : task.trained_model().named_parameters().pairs(),
               options_.ema_decay),
      plateau_(setup.runtime.device),
      loss_(torch::zeros({}, setup.runtime.device)),
      grad_norm_(torch::zeros({}, setup.runtime.device)),
      capturable_(dynamic_cast<CapturableTask*>(&task)) {
  const Runtime& runtime = setup.runtime;
  if (const torch::nn::Module* adversary = task.adversary()) {
    // Its target moves, so it gets the short memory that is usual for a GAN.
    adversary_optimizer_.emplace(make_optimizer(*adversary, {.adam_beta1 = 0.5, .adam_beta2 = 0.9},
                                                kAdversaryPrefix, offload_folder, setup));
    adversary_gradients_.emplace(*adversary, *setup.ranks);
  }
  if (setup.resumed) {
    load(setup.sharded ? sharded_->state().own_part(*setup.resumed) : *setup.resumed);
  }
  if (setup.sharded) {
    Checkpoint own(CheckpointKind::kDalle);
    save_own_state(own);
    sharded_->state().hold(own);
  }
  // Another task might change its weights behind the optimizer's back. Recomputation is there to
  // save memory, and so casts each weight as it needs it.
  if (capturable_ != nullptr && runtime.compute_type != torch::kFloat &&
      has_kernel(Op::kLinear, runtime.device) && !options_.scaling.activation_checkpointing &&
      !setup.sharded) {
    optimizer_.keep_current(copies_.emplace(task.trained_model(), runtime.compute_type));
  }
  if (mode.staged && capturable_ != nullptr && capturable_->has_fixed_shapes()) {
    graphs_.emplace(mode.capturer, runtime);
    samples_seen_ = torch::zeros({}, torch::dtype(torch::kLong).device(runtime.device));
    stream_.emplace(runtime.device);
  }
}

void Engine::load(const Checkpoint& checkpoint) {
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

void Engine::add_gradients(const Batch& rows, const Position& position, const Part& part) {
  if (graphs_) {
    staged_batches_.push_back(
        {.images = rows.images, .image_tokens = rows.image_tokens, .text = rows.text});
    staged_parts_.push_back(part);
  } else {
    run_part(rows, position.step, {.first_sample = position.samples_seen}, part);
  }
}

// `noise` counts the samples before this step.
void Engine::run_part(const Batch& rows, int64_t step, NoiseKey noise, const Part& part) {
  const BatchShare& share = batch_.share();
  noise.seed = derive_seed(setup_.seed, "training");
  noise.first_sample += part.index * share.batch_size + share.first();
  if (sharded_ != nullptr) {
    sharded_->begin_pass();
  }
  const TaskLoss loss = [&] {
    const AutocastScope precision(setup_.runtime.device, setup_.runtime.compute_type);
    const WeightCopies::Scope narrow_weights(copies_ ? &*copies_ : nullptr);
    return task_.loss(rows, step, part.is_prior ? noise.fork("prior") : noise);
  }();
  const double weight = (part.is_prior ? options_.prior_weight : 1) * share.fraction() /
                        static_cast<double>(options_.ga_steps);
  const Tensor weighted = loss.total * weight;
  backward(weighted, optimizer_, gradients_, part.is_last);
  if (sharded_ != nullptr) {
    sharded_->end_pass(part.is_last);
  }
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

void Engine::run_staged_parts(int64_t step) {
  for (size_t index = 0; index < staged_parts_.size(); ++index) {
    run_part(graphs_.value().input(index), step, {.sample_offset = &samples_seen_},
             staged_parts_[index]);
  }
}

// Returns whether the step will replay.
bool Engine::stage(const Position& position) {
  coming_loss_.reset();
  optimizer_.drop_gradients();
  if (adversary_optimizer_) {
    adversary_optimizer_->drop_gradients();
  }
  samples_seen_.fill_(position.samples_seen);
  graphs_.value().load(staged_batches_);
  return graphs_.value().begin(capturable_->stage_step(staged_batches_, position.step));
}

void Engine::prepare_update(const Position& position) {
  replays_ = graphs_ && stage(position);
  if (!replays_) {
    collect(position.step);
  }
}

void Engine::collect(int64_t step) {
  run_staged_parts(step);
  task_.prepare_update(step);
  coming_loss_ = batch_.sum(coming_loss_);
}

void Engine::set_schedules(const Position& position) {
  const double time_share = position.seconds / static_cast<double>(options_.max_time.value_or(1));
  learning_rate_ = options_.schedule.learning_rate_at(position.step, time_share) *
                   task_.rate_factor(position.step);
  if (options_.schedule.lr_decay) {
    learning_rate_ = plateau_.decayed(learning_rate_);
  }
  optimizer_.set_learning_rate(learning_rate_);
  if (adversary_optimizer_) {
    adversary_optimizer_->set_learning_rate(learning_rate_);
  }
  average_.set_step(position.step);
}

void Engine::apply_update(int64_t step) {
  loss_.copy_(std::exchange(coming_loss_, {}));
  grad_norm_.copy_(optimizer_.apply(setup_.runtime.compute_type));
  if (adversary_learns_) {
    adversary_optimizer_.value().apply(torch::kFloat);
  }
  task_.finish_step(step);
  average_.apply();
}

void Engine::update_weights(const Position& position) {
  set_schedules(position);
  const auto whole_step = [&] {
    collect(position.step);
    apply_update(position.step);
  };
  if (replays_ && !graphs_.value().replay(whole_step)) {
    prepare_update(position);  // anew: the attempt has left tensors that were never computed
  }
  has_begun_update_ = true;
  if (!replays_) {
    apply_update(position.step);
  }
  staged_batches_.clear();
  staged_parts_.clear();
  if (options_.schedule.lr_decay) {
    plateau_.add(loss_);
    if (position.samples_seen % position.epoch_size + options_.samples_per_step() >=
        position.epoch_size) {
      plateau_.end_epoch();
    }
  }
  has_begun_update_ = false;
}

Metrics Engine::optimizer_metrics() const {
  return {{"learning_rate", learning_rate_},
          {"grad_norm", grad_norm_.item<double>()},
          {"loss_scale", optimizer_.loss_scale()}};
}

void Engine::on_rank_zero(const std::function<void()>& work) {
  if (sharded_ != nullptr) {
    sharded_->on_rank_zero(work);
  } else {
    setup_.ranks->with_barrier(setup_.ranks->is_rank_zero() ? work : [] {});
  }
}

void Engine::evaluate_on_rank_zero(const std::function<void()>& work) {
  if (setup_.ranks->is_rank_zero()) {
    on_rank_zero(work);
  } else {
    average_.with_average([&] { on_rank_zero(work); });
  }
}

void Engine::without_learning(const std::function<void()>& work) {
  if (sharded_ != nullptr) {
    sharded_->gather_resident();
  }
  if (graphs_) {
    graphs_->drop();
  }
  const torch::NoGradGuard no_grad;
  const AutocastScope precision(setup_.runtime.device, setup_.runtime.compute_type);
  work();
}

Metrics Engine::evaluate(int64_t step, const fs::path& preview) {
  if (auto* probed = dynamic_cast<ProbedTask*>(&task_)) {
    probed->set_step(step);
  }
  Metrics results;
  average_.with_average([&] { without_learning([&] { results = task_.evaluate(preview); }); });
  return results;
}

void Engine::save_weights(Checkpoint& checkpoint) {
  save_own_weights(checkpoint);
  if (sharded_ != nullptr) {
    sharded_->defer_tensors(checkpoint, /*are_finite=*/true);
  }
}

void Engine::save(Checkpoint& checkpoint) {
  save_own_state(checkpoint);
  if (sharded_ != nullptr) {
    sharded_->defer_tensors(checkpoint, sharded_->state().is_finite());
  }
}

void Engine::save_own_weights(Checkpoint& checkpoint) {
  average_.with_average([&] {
    task_.save(checkpoint);
    if (sharded_ != nullptr) {
      sharded_->state().put_weights(checkpoint);
    }
  });
}

void Engine::save_own_state(Checkpoint& checkpoint) {
  save_own_weights(checkpoint);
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
