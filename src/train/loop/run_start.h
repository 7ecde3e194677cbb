#pragma once

#include "models/footprint.h"
#include "train/loop/trainer.h"

namespace dalle {

// What every trainer does before its first step, in the order of these methods.
class RunStart {
 public:
  // `prepare` calls those methods. Rank 0 runs it first, so that the others find its downloads and
  // its token cache. If it sets a task, the ranks then train together.
  static TrainResult prepare_and_train(TrainOptions& options, RuntimeOptions& runtime_options,
                                       const std::function<void(RunStart&)>& prepare);

  // Returns the checkpoint to resume from, if there is one.
  std::optional<Checkpoint>& open_folder(CheckpointKind kind, const fs::path& source,
                                         const std::string& name = "");
  // Once the options are those of any resumed run.
  const Runtime& open_device();
  // Null for a dry run that has no data to read.
  TrainingData* open_data(const fs::path& path, bool captioned);
  // False after printing a dry run's plan. An InputError if the host's memory is too small.
  bool goes_ahead(const Footprint& footprint, const ImageGeometry& pictures) const;
  // Null unless --shard_weights has several ranks to use. The model must then be built with it.
  const std::shared_ptr<ShardedModel>& shard_weights();
  void set_task(std::unique_ptr<Task> task, OptionValues stored_options);

  const RunFolder& folder() const { return *folder_; }
  uint64_t seed() const { return runtime_options_.seed; }

 private:
  RunStart(TrainOptions& options, RuntimeOptions& runtime_options);

  TrainOptions& options_;
  RuntimeOptions& runtime_options_;
  Launch launch_;
  Ranks ranks_;
  std::unique_ptr<RunFolder> folder_;
  std::optional<Checkpoint> resumed_;
  Runtime runtime_;
  std::unique_ptr<TrainingData> data_;
  std::shared_ptr<ShardedModel> sharded_;
  std::unique_ptr<Task> task_;
  OptionValues stored_options_;
};

}  // namespace dalle
