#pragma once

#include "runtime/runtime.h"
#include "train/loop/options.h"
#include "train/loop/task.h"
#include "train/output/run_folder.h"

namespace dalle {

class ShardedModel;

struct TrainResult {
  int64_t step = 0;
  int stop_signal = 0;  // if a signal ended the run
  fs::path checkpoint;
};

struct RunSetup {
  TrainOptions options;
  Runtime runtime;
  uint64_t seed = 0;
  OptionValues stored_options;
  std::optional<Checkpoint> resumed;  // the task has already taken its weights from this
  const Ranks* ranks = &Ranks::alone();
  // If not, it came from the epochs or from `resumed`.
  bool schedule_steps_given = true;
  // With --shard_weights and several ranks.
  std::shared_ptr<ShardedModel> sharded;
};

// The one training loop, which every rank runs. Returns with everything saved.
TrainResult train(Task& task, TrainingData& data, const RunFolder& folder, RunSetup setup);

// The options that the user chose: by naming one in `options.given`, or by setting it to something
// other than its default.
template <class Options>
std::set<std::string> chosen_options(const Options& options) {
  std::set<std::string> chosen = changed_options(options);
  chosen.insert(options.given.begin(), options.given.end());
  return chosen;
}

// Gives the others the values of the run being resumed.
template <class Options>
void inherit_options(Options& options, const Checkpoint& resumed) {
  declared(options).inherit(resumed.values("run"), chosen_options(options));
}

}  // namespace dalle
