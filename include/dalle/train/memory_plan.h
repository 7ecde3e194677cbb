#pragma once

#include "dalle/models/footprint.h"
#include "dalle/runtime/runtime.h"
#include "dalle/train/options.h"

namespace dalle {

// An estimate, in bytes, of the most that rank 0 holds on its device.
struct MemoryPlan {
  double program = 0;  // with its libraries, and on the CPU the pictures that are being loaded
  double weights = 0;  // with their average, and the frozen models
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;  // beyond the room that the gradients take later
  double checkpoint = 0;   // the copy that is written in the background, beyond freed room
  double host = 0;         // beside a GPU: offloaded state, and that copy

  double total() const {
    return program + weights + gradients + optimizer + activations + checkpoint;
  }
};

struct PlannedRun {
  Footprint footprint;
  TrainOptions options;
  Runtime runtime;
  int64_t ranks = 1;
  double picture_bytes = 0;  // of one sample as it is loaded
};

MemoryPlan plan_memory(const PlannedRun& run);

// What --dry_run prints.
std::string describe_plan(const PlannedRun& run);

}  // namespace dalle
