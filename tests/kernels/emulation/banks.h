#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cuda/elements.h"

// Counts the conflicts in shared memory, whose 32 banks each serve one word at a time.
namespace dalle::gpu::emulation {

struct SharedAccess {
  int offset = 0;
  int bytes = 0;
};

// While one exists, it counts for every block that this thread runs.
class BankCounter {
 public:
  BankCounter();
  BankCounter(const BankCounter&) = delete;
  BankCounter& operator=(const BankCounter&) = delete;
  ~BankCounter();

  static BankCounter* current();

  // What each lane of a warp did since the warp last met. The n-th of each make one instruction.
  void count(std::span<const std::vector<SharedAccess>, kWarpSize> lanes);

  int64_t requests = 0;   // of 128 bytes each
  int64_t conflicts = 0;  // the further turns that those took
};

}  // namespace dalle::gpu::emulation
