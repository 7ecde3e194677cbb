#include "core/stop_signal.h"

#include <atomic>

namespace dalle {
namespace {

// A signal handler can reach nothing but a global.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
std::atomic<int> received_signal{0};

}  // namespace

StopSignal::StopSignal() {
  received_signal = 0;
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &previous_interrupt_);
  sigaction(SIGTERM, &action, &previous_terminate_);
  sigaction(SIGUSR1, &action, &previous_warning_);
  // Under nohup it must stay ignored.
  sigaction(SIGHUP, nullptr, &previous_hangup_);
  if (previous_hangup_.sa_handler != SIG_IGN) {
    sigaction(SIGHUP, &action, nullptr);
  }
}

StopSignal::~StopSignal() {
  sigaction(SIGINT, &previous_interrupt_, nullptr);
  sigaction(SIGTERM, &previous_terminate_, nullptr);
  sigaction(SIGHUP, &previous_hangup_, nullptr);
  sigaction(SIGUSR1, &previous_warning_, nullptr);
}

void StopSignal::note(int number) {
  received_signal = number;
}

void StopSignal::check() {
  if (received() != 0) {
    throw Interrupted();
  }
}

int StopSignal::received() {
  return received_signal;
}

}  // namespace dalle
