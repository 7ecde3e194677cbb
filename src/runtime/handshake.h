#pragma once

#include "core/progress.h"
#include "runtime/backends.h"

namespace dalle {

// How the ranks of one attempt find each other in a store that may have served earlier ones.
// torchrun's count of restarts will not do, since an agent counts only its own workers' failures.
// So each rank posts a new ticket, and rank 0 answers it with a new prefix for their keys.
class Handshake {
 public:
  // `launch` must outlive it.
  Handshake(const Launch& launch, Milliseconds timeout) : launch_(launch), timeout_(timeout) {}

  // While the store does not answer.
  void report_missing_store();
  // Returns the prefix, once all have joined. Meanwhile it says who has not.
  std::string join(c10d::Store& store);

 private:
  // One round of either side. Returns whether all have joined.
  bool welcome_others(c10d::Store& store);
  bool answer_welcome(c10d::Store& store);
  std::vector<int64_t> missing_ranks(c10d::Store& store) const;
  // Throws what any rank has found wrong, so that all name the same cause.
  void check_for_failure(c10d::Store& store) const;
  bool is_report_due();
  void report(const std::string& awaited) const;

  const Launch& launch_;
  Milliseconds timeout_;
  Stopwatch since_start_;
  double next_report_ = 3;  // seconds
  std::string ticket_;
  std::string prefix_;  // empty until rank 0 has answered
};

}  // namespace dalle
