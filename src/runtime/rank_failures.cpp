// How one rank's failure, or its silence, reaches the others.

#include <pthread.h>
#include <unistd.h>

#include <future>
#include <mutex>

#include "core/error.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/stop_signal.h"
#include "runtime/backends.h"
#include "runtime/ranks.h"
#include "runtime/wait_reporter.h"

namespace dalle {
namespace {

std::exception_ptr failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

// A failure travels as one of these letters, and then its message or its signal's number.
constexpr char kBadInput = 'b';
constexpr char kSignal = 's';
constexpr char kOther = 'o';

std::string encode_failure(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    return concat(kBadInput, error.what());
  } catch (const Interrupted&) {
    return concat(kSignal, StopSignal::received());
  } catch (const std::exception& error) {
    return concat(kOther, first_line(error.what()));
  }
}

[[noreturn]] void throw_decoded(const std::string& failure, int64_t rank) {
  const std::string content = failure.substr(1);
  if (failure[0] == kSignal) {
    StopSignal::note(std::stoi(content));
    throw Interrupted();
  }
  const std::string message = concat("rank ", rank, " failed: ", content);
  if (failure[0] == kBadInput) {
    throw InputError(message);
  }
  throw std::runtime_error(message);
}

// How long the thread that made this has gone without processor time. Any thread may ask.
class Idleness {
 public:
  Idleness() { pthread_getcpuclockid(pthread_self(), &clock_); }

  double seconds() {
    timespec used{};
    clock_gettime(clock_, &used);
    if (used.tv_sec != used_.tv_sec || used.tv_nsec != used_.tv_nsec) {
      used_ = used;
      since_change_ = {};
    }
    return since_change_.seconds();
  }

 private:
  clockid_t clock_ = 0;
  timespec used_{};
  Stopwatch since_change_;
};

}  // namespace

Ranks::~Ranks() {
  if (!on_gpu_ || std::ranges::count(*gpu_backends_, on_gpu_) == 0) {
    return;
  }
  if (std::uncaught_exceptions() == 0) {
    std::erase(*gpu_backends_, on_gpu_);
    failure_of([&] { on_gpu_->shutdown(); });
    return;
  }
  // An orderly end would wait for collectives that a lost rank never joins. So would aborting one
  // group while another has such a collective.
  std::vector<std::jthread> aborts;
  for (const Backend& backend : std::exchange(*gpu_backends_, {})) {
    aborts.emplace_back([backend] { failure_of([&] { backend->abort(); }); });
  }
}

void Ranks::throw_first(const std::exception_ptr& failure) const {
  const std::vector<std::string> failures = gather(failure ? encode_failure(failure) : "");
  if (failure) {
    std::rethrow_exception(failure);
  }
  const auto first = std::ranges::find_if_not(failures, &std::string::empty);
  if (first != failures.end()) {
    throw_decoded(*first, first - failures.begin());
  }
}

void Ranks::share_failure(const std::function<void()>& work) const {
  if (count() == 1) {
    work();
  } else {
    throw_first(failure_of(work));
  }
}

void Ranks::with_heartbeat(const std::function<void()>& work,
                           const std::function<bool(bool works)>& beat) const {
  std::promise<void> finished;
  const auto keep_in_touch = [&, done = finished.get_future().share(),
                              idleness = Idleness()]() mutable {
    const auto is_done = [&](double seconds) {
      return done.wait_for(in_milliseconds(seconds)) == std::future_status::ready;
    };
    try {
      for (bool goes_on = true; goes_on;) {
        const bool works = !is_done(std::min(timeout_ / 4, 1.0));
        if (works && idleness.seconds() > timeout_) {
          throw RankLost(concat("this rank has stalled: it has done nothing for --rank_timeout ",
                                timeout_, " s"));
        }
        goes_on = beat(works);
      }
    } catch (const RankLost& error) {
      if (!is_done(0)) {
        log::error(error.what());
        kill(getpid(), SIGTERM);
      }
      throw;
    }
  };
  std::future<void> in_touch = std::async(std::launch::async, keep_in_touch);
  const std::exception_ptr failure = failure_of(work);
  finished.set_value();
  in_touch.get();
  throw_first(failure);
}

void Ranks::with_barrier(const std::function<void()>& work) const {
  if (count() == 1) {
    work();
    return;
  }
  Stopwatch waiting;
  with_heartbeat(work, [&](bool works) {
    const std::vector<int64_t> busy =
        to_vector(gather(torch::tensor({works})).nonzero().select(1, 0));
    waiting = works ? Stopwatch() : waiting;
    reporter_->report_busy(busy, waiting.seconds());
    return !busy.empty();
  });
}

void Ranks::with_requests(const std::function<void(const Ask& ask)>& work,
                          const Ask& answer) const {
  enum Kind : uint8_t { kRequest, kHeartbeat, kDone };
  std::mutex one_at_a_time;
  // Returns rank 0's.
  const auto pass = [&](Kind kind, const Request& request = {}) {
    const std::scoped_lock lock(one_at_a_time);
    const Tensor message = torch::tensor({int64_t{kind}, request[0], request[1]});
    broadcast({message}, 0);
    return to_vector(message);
  };
  if (is_rank_zero()) {
    with_heartbeat([&] { work([&](const Request& request) { pass(kRequest, request); }); },
                   [&](bool works) { return pass(works ? kHeartbeat : kDone)[0] != kDone; });
    return;
  }
  const Stopwatch waiting;
  for (std::vector<int64_t> message; (message = pass(kDone))[0] != kDone;) {
    if (message[0] == kRequest) {
      answer({message[1], message[2]});
    }
    reporter_->report_busy({0}, waiting.seconds());
  }
  throw_first(nullptr);
}

}  // namespace dalle
