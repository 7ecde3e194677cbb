#pragma once

#include <csignal>
#include <exception>

namespace dalle {

// Thrown by work that gives up waiting because a StopSignal has received one.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "stopped by a signal"; }
};

// While it lives, SIGINT, SIGTERM, SIGHUP and SIGUSR1 (the usual warning of Slurm's --signal) are
// noted instead of ending the process. Schedulers send them more than once, so a repeat does not
// cut a save short either.
class StopSignal {
 public:
  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  // The signal's number, or 0 if none has come.
  static int received();
  // As if this signal had come, for one that came to another process of the same run.
  static void note(int number);
  // Throws Interrupted if one has.
  static void check();

 private:
  struct sigaction previous_interrupt_{};
  struct sigaction previous_terminate_{};
  struct sigaction previous_hangup_{};
  struct sigaction previous_warning_{};
};

}  // namespace dalle
