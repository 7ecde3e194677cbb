#pragma once

#include "dalle/train/options.h"

namespace dalle {

// Where a run stands.
struct Position {
  int64_t step = 0;
  int64_t samples_seen = 0;
  int64_t epoch_size = 0;
  int64_t imported_steps = 0;  // that the optimizer had taken at step 0
  double seconds = 0;          // of training, counted only with --schedule_by_time

  void declare(OptionSet& options);

  static Position at_start(const std::optional<Checkpoint>& resumed, int64_t epoch_size);
  void save(Checkpoint& checkpoint) const;

  // By --epochs and --max_steps, or Progress::kEndless.
  int64_t last_step(const TrainOptions& options) const;
};

}  // namespace dalle
