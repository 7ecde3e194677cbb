#pragma once

#include "dalle/runtime/runtime.h"
#include "dalle/train/options.h"
#include "dalle/train/run_folder.h"
#include "dalle/train/task.h"

namespace dalle {

struct TrainResult {
  int64_t step = 0;
  int stop_signal = 0;  // SIGINT or SIGTERM if one ended the run
  std::filesystem::path checkpoint;
};

struct RunSetup {
  TrainOptions options;
  Runtime runtime;
  uint64_t seed = 0;
  OptionValues stored_options;
  std::optional<Checkpoint> resumed;  // the task has already taken its weights from this
};

// The one training loop. Returns with everything saved.
TrainResult train(Task& task, TrainingData& data, const RunFolder& folder, RunSetup setup);

// Gives `options` the values of the run being resumed, except where the user chose one: by naming
// it in `options.given`, or by setting it to something other than its default.
template <class Options>
void inherit_options(Options& options, const Checkpoint& resumed) {
  std::set<std::string> given = changed_options(options);
  given.insert(options.given.begin(), options.given.end());
  declared(options).inherit(resumed.values("run"), given);
}

}  // namespace dalle
