#pragma once

#include "models/footprint.h"
#include "runtime/runtime.h"
#include "train/loop/options.h"

namespace dalle {

// An estimate, in bytes, of the most that rank 0 holds on its device.
struct MemoryPlan {
  double program = 0;  // with its libraries, and on the CPU the pictures that are being loaded
  double weights = 0;  // with their average, and the frozen models
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;  // beyond the room that the gradients take later
  double checkpoint = 0;   // the copy that is written in the background, beyond freed room
  double host_copy = 0;    // beside a GPU: that copy
  double pinned = 0;       // beside a GPU: offloaded state
  double gathered = 0;  // with sharded weights: those that are whole for now, and their gradients

  double total() const {
    return program + weights + gradients + optimizer + activations + checkpoint + gathered;
  }
  // What rank 0's machine needs beside its GPUs. Only rank 0 saves.
  double host(int local_ranks) const { return host_copy + local_ranks * pinned; }
};

struct PlannedRun {
  Footprint footprint;
  TrainOptions options;
  Runtime runtime;
  int64_t ranks = 1;
  double picture_bytes = 0;  // of one sample as it is loaded
};

MemoryPlan plan_memory(const PlannedRun& run);

// By each rank, in one step.
double bytes_sent(const PlannedRun& run);

// What --dry_run prints.
std::string describe_plan(const PlannedRun& run);

}  // namespace dalle
