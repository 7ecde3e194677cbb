#pragma once

#include <atomic>
#include <thread>

#include "runtime/backends.h"

namespace dalle {

// "rank 3", or "ranks 1-3, 7". They are in order.
std::string name_ranks(const std::vector<int64_t>& ranks);

// Says for whom this rank is waiting, long before the timeout would. A rank that is stuck in a
// collective notes that in the store, so the awaited ranks are those without such a note. After
// each report it allows twice as long, so that a run whose ranks are merely uneven stays quiet.
class WaitReporter {
 public:
  // It must have the store's connection to itself.
  WaitReporter(Store store, Launch launch, double timeout);

  // For as long as a thread is in a collective. The reporter may be null.
  class Waiting {
   public:
    explicit Waiting(WaitReporter* reporter);
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting();

   private:
    WaitReporter* reporter_;
  };

  // At a barrier, where these ranks have been working for so many seconds longer than this one.
  void report_busy(const std::vector<int64_t>& ranks, double seconds);

 private:
  static constexpr double kFirstPatience = 5;  // seconds

  void watch(const std::stop_token& stop);
  void report_stuck(double seconds) const;

  Store store_;
  Launch launch_;
  double timeout_;
  double barrier_patience_ = kFirstPatience;
  std::atomic<int> waiting_ = 0;
  std::atomic<int64_t> finished_ = 0;
  std::jthread watcher_;  // last, so that it ends before the rest is destroyed
};

}  // namespace dalle
