#include "runtime/wait_reporter.h"

#include <condition_variable>
#include <future>

#include "core/log.h"
#include "core/progress.h"
#include "core/strings.h"

namespace dalle {
namespace {

std::string waiting_key(int64_t rank) {
  return concat("waiting/", rank);
}

// Nothing if the store does not answer at once. Its host may be the rank that is stuck, and a query
// cannot be interrupted, so that runs on a thread which is left behind.
std::optional<std::vector<int64_t>> ask(std::function<std::vector<int64_t>()> query) {
  std::packaged_task<std::vector<int64_t>()> task(std::move(query));
  std::future<std::vector<int64_t>> answer = task.get_future();
  std::thread asking(std::move(task));
  if (answer.wait_for(std::chrono::seconds(2)) != std::future_status::ready) {
    asking.detach();
    return std::nullopt;
  }
  asking.join();
  try {
    return answer.get();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::string name_ranks(const std::vector<int64_t>& ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) {
      ++last;
    }
    runs.push_back(first == last ? concat(ranks[first]) : concat(ranks[first], "-", ranks[last]));
  }
  return concat(ranks.size() == 1 ? "rank " : "ranks ", join(runs, ", "));
}

WaitReporter::WaitReporter(Store store, Launch launch, double timeout)
    : store_(std::move(store)),
      launch_(std::move(launch)),
      timeout_(timeout),
      watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

WaitReporter::Waiting::Waiting(WaitReporter* reporter) : reporter_(reporter) {
  if (reporter_ != nullptr) {
    ++reporter_->waiting_;
  }
}

WaitReporter::Waiting::~Waiting() {
  if (reporter_ != nullptr) {
    ++reporter_->finished_;
    --reporter_->waiting_;
  }
}

void WaitReporter::report_busy(const std::vector<int64_t>& ranks, double seconds) {
  // On rank 0's machine, its own messages show what it is doing.
  if (seconds >= barrier_patience_ && !ranks.empty() && launch_.local_rank == 0) {
    barrier_patience_ *= 2;
    log::notice(concat("Waiting for ", name_ranks(ranks), " to finish ",
                       ranks[0] == 0 ? "loading, evaluating or saving" : "loading"));
  }
}

void WaitReporter::watch(const std::stop_token& stop) {
  constexpr double kNoteAfter = 1;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  double patience = kFirstPatience;
  bool has_note = false;
  int64_t finished = 0;
  for (Stopwatch stuck; !sleeper.wait_for(lock, stop, std::chrono::milliseconds(250),
                                          [&] { return stop.stop_requested(); });) {
    if (const int64_t now = finished_; std::exchange(finished, now) != now || waiting_ == 0) {
      stuck = {};
    }
    if (const bool needs_note = stuck.seconds() >= kNoteAfter;
        std::exchange(has_note, needs_note) != needs_note) {
      ask([store = store_, key = waiting_key(launch_.rank), needs_note] {
        needs_note ? store->set(key, std::string("1")) : static_cast<void>(store->deleteKey(key));
        return std::vector<int64_t>();
      });
    }
    if (stuck.seconds() >= patience) {
      report_stuck(stuck.seconds());
      patience *= 2;
    }
  }
}

void WaitReporter::report_stuck(double seconds) const {
  const auto awaited = ask([store = store_, count = launch_.ranks] {
    std::vector<int64_t> ranks;
    for (int rank = 0; rank < count; ++rank) {
      if (!store->check({waiting_key(rank)})) {
        ranks.push_back(rank);
      }
    }
    return ranks;
  });
  const std::string ending =
      concat(" for ", std::lround(seconds), " s. --rank_timeout ends the run at ", timeout_, " s.");
  if (!awaited) {
    log::notice(concat("Waiting for rank 0 or its machine, ", launch_.address,
                       ", which has not answered", ending));
    return;
  }
  // The first waiting rank of each machine speaks.
  const auto is_silent = [&](int64_t rank) {
    return rank < launch_.rank && rank >= launch_.rank - launch_.local_rank;
  };
  if (!awaited->empty() && std::ranges::count_if(*awaited, is_silent) == launch_.local_rank) {
    log::notice(concat("Waiting for ", name_ranks(*awaited),
                       ": still computing, reading data or stalled,", ending));
  }
}

}  // namespace dalle
