#pragma once

#include "dalle/data/data_set.h"
#include "dalle/runtime/ranks.h"

// What keeps the ranks' loops in step. Every rank must make these calls.
namespace dalle {

// An InputError, on all ranks, that names the first of these that is not the same on all.
void require_same(const Ranks& ranks, const OptionValues& facts);

// What one rank knows after reading a step's batches.
struct StepReport {
  int stop_signal = 0;
  double seconds = 0;
  Cursor next;
  Cursor prior_next;
};

struct StepAgreement {
  int stop_signal = 0;  // of any rank
  double seconds = 0;   // by rank 0's clock
  std::vector<Cursor> next;
  std::vector<Cursor> prior_next;
};

StepAgreement agree_on_step(const Ranks& ranks, const StepReport& own);

}  // namespace dalle
