#include "train/loop/run_start.h"

#include <iostream>

#include "core/log.h"
#include "data/source_options.h"
#include "ops/kernel_choice.h"
#include "runtime/memory.h"
#include "train/loop/gpu_models.h"
#include "train/loop/memory_plan.h"
#include "train/sharding/sharded_model.h"

namespace dalle {

RunStart::RunStart(TrainOptions& options, RuntimeOptions& runtime_options)
    : options_(options),
      runtime_options_(runtime_options),
      launch_(read_launch()),
      ranks_(launch_, options.scaling.rank_timeout) {}

TrainResult RunStart::prepare_and_train(TrainOptions& options, RuntimeOptions& runtime_options,
                                        const std::function<void(RunStart&)>& prepare) {
  RunStart run(options, runtime_options);
  Ranks& ranks = run.ranks_;
  const bool schedule_steps_given = options.schedule.schedule_steps.has_value();
  const auto speak_from = [&](log::Level least) {
    if (!ranks.is_rank_zero()) {
      log::speak_as(concat("rank ", ranks.rank()), least);
    }
  };
  speak_from(log::Level::kError);  // until the first step, they would only repeat rank 0
  for (const bool rank_zero_turn : {true, false}) {
    ranks.with_barrier([&] {
      if (ranks.is_rank_zero() == rank_zero_turn) {
        prepare(run);
      }
    });
  }
  if (!run.task_) {
    return {};
  }
  if (ranks.count() > 1) {
    log::info(concat("Ranks: ", ranks.count(), ", which split each batch of ", options.batch_size));
  }
  ranks.connect(run.runtime_.device);
  speak_from(log::Level::kWarning);
  return train(*run.task_, *run.data_, *run.folder_,
               {.options = options,
                .runtime = run.runtime_,
                .seed = run.seed(),
                .stored_options = run.stored_options_,
                .resumed = std::exchange(run.resumed_, std::nullopt),
                .ranks = &ranks,
                .schedule_steps_given = schedule_steps_given,
                .sharded = run.sharded_});
}

std::optional<Checkpoint>& RunStart::open_folder(CheckpointKind kind, const fs::path& source,
                                                 const std::string& name) {
  const bool dry_run = options_.scaling.dry_run;
  folder_ = std::make_unique<RunFolder>(
      options_.output_dir, kind, name,
      ranks_.is_rank_zero() && !dry_run ? RunFolder::Access::kOwner : RunFolder::Access::kGuest);
  if (!dry_run && !fs::exists(folder_->logs())) {
    throw InputError("this machine does not see rank 0's ", folder_->logs(),
                     ". Choose an --output_dir that all machines share.");
  }
  resumed_ = folder_->starting_point(options_, source);
  if (resumed_) {
    resumed_->put_values("run", with_data_options(resumed_->values("run")));
  }
  return resumed_;
}

const Runtime& RunStart::open_device() {
  if (const ScalingOptions& scaling = options_.scaling; !scaling.gpu_model.empty()) {
    if (!scaling.dry_run) {
      throw InputError("--gpu_model is only for --dry_run. Leave it out to train.");
    }
    return runtime_ = planned_runtime(scaling.gpu_model, runtime_options_);
  }
  if (ranks_.count() > 1) {
    runtime_options_.device = device_of_rank(runtime_options_.device, launch_.local_rank);
  }
  return runtime_ = start_runtime_and_kernels(runtime_options_);
}

TrainingData* RunStart::open_data(const fs::path& path, bool captioned) {
  if (!options_.scaling.dry_run || (!path.empty() && !options_.synthetic_data)) {
    data_ = std::make_unique<TrainingData>(
        TrainingData::Request{
            .path = path, .captioned = captioned, .seed = seed(), .ranks = &ranks_},
        options_, *folder_);
  }
  return data_.get();
}

bool RunStart::goes_ahead(const Footprint& footprint, const ImageGeometry& pictures) const {
  const ScalingOptions& scaling = options_.scaling;
  const PlannedRun run{
      .footprint = footprint,
      .options = options_,
      .runtime = runtime_,
      .ranks = std::max<int64_t>(ranks_.count(), scaling.planned_ranks),
      .picture_bytes = data_ && data_->holds_tokens()
                           ? 0
                           : static_cast<double>(pictures.size().pixels() * pictures.channels)};
  if (scaling.dry_run) {
    if (options_.batch_size < run.ranks) {
      log::warn(
          concat("--batch_size ", options_.batch_size, " cannot be split across ", run.ranks,
                 " ranks, so this plan has one sample on each. It is the global batch size."));
    }
    std::cout << (ranks_.is_rank_zero() ? describe_plan(run) : "");
    return false;
  }
  const MemoryPlan plan = plan_memory(run);
  const int local_ranks = launch_.local_ranks.value_or(1);
  if (runtime_.device.is_cpu()) {
    require_memory(plan.total() + (local_ranks - 1) * (plan.total() - plan.checkpoint), "training",
                   kMemoryAdvice);
    return true;
  }
  require_memory(plan.host(local_ranks), "saving this model, and any offloading,",
                 "Try --optimizer adamw8bit, or a smaller model.");
  if (const auto room = static_cast<double>(runtime_.info.memory_bytes); plan.total() > room) {
    log::warn(concat("training may need ", format_bytes(plan.total()), ", and the GPU has ",
                     format_bytes(room), ". ", kMemoryAdvice));
  }
  return true;
}

const std::shared_ptr<ShardedModel>& RunStart::shard_weights() {
  const auto degree = static_cast<int>(options_.scaling.weight_shards(ranks_.count()));
  if (degree > 1 && !sharded_) {
    sharded_ = std::make_shared<ShardedModel>(ranks_, degree, runtime_);
  }
  return sharded_;
}

void RunStart::set_task(std::unique_ptr<Task> task, OptionValues stored_options) {
  task_ = std::move(task);
  stored_options_ = std::move(stored_options);
}

}  // namespace dalle
