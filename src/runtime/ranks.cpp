#include "dalle/runtime/ranks.h"

#include <pthread.h>
#include <torch/utils.h>
#include <unistd.h>

#include <future>

#include "backends.h"
#include "dalle/core/error.h"
#include "dalle/core/log.h"
#include "dalle/core/progress.h"
#include "dalle/core/stop_signal.h"
#include "dalle/runtime/buckets.h"

namespace dalle {
namespace {

using torch::Tensor;

Milliseconds in_milliseconds(double seconds) {
  return std::chrono::ceil<Milliseconds>(std::chrono::duration<double>(seconds));
}

// Without LibTorch's stack trace.
std::string first_line(const std::exception& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(0, message.find('\n')));
}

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
    return concat(kOther, first_line(error));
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

Ranks::Ranks(const Launch& launch, double timeout) : launch_(launch), timeout_(timeout) {
  if (count() == 1) {
    return;
  }
  try {
    store_ = open_store(launch, in_milliseconds(timeout));
    // Gloo's own wait for a missing rank is longer than its timeout.
    store_->set(concat("started/", rank()), std::string("1"));
    for (int other = 0; other < count(); ++other) {
      store_->wait({concat("started/", other)});
    }
    on_cpu_ = connect_gloo(store_, launch, in_milliseconds(timeout));
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw RankLost(concat("the ", count(), " ranks did not all meet at ", launch.address, ":",
                          launch.port, " within --rank_timeout ", timeout,
                          " s: ", first_line(error)));
  }
}

Ranks::~Ranks() {
  if (on_gpu_) {
    // An orderly end would wait for exchanges that a lost rank never joins.
    failure_of([&] { std::uncaught_exceptions() > 0 ? on_gpu_->abort() : on_gpu_->shutdown(); });
  }
}

const Ranks& Ranks::alone() {
  static const Ranks only;
  return only;
}

void Ranks::connect(torch::Device device) {
  if (count() > 1 && device.is_cuda()) {
    on_gpu_ = connect_nccl(store_, launch_, in_milliseconds(timeout_));
    if (!on_gpu_) {
      log::warn("this build found no NCCL headers, so gradients go through Gloo, which is slower");
    }
  }
}

c10d::Backend& Ranks::backend_for(const Tensor& tensor) const {
  return tensor.is_cuda() && on_gpu_ ? *on_gpu_ : *on_cpu_;
}

void Ranks::guarded(const std::function<void()>& exchange) const {
  try {
    exchange();
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::DistBackendError& error) {
    // NCCL's cause, such as two ranks on one GPU or a small /dev/shm, comes after its first line.
    throw RankLost(concat("the exchange failed: ", join(split(error.what_without_backtrace(), "\n"), " ")));
  } catch (const std::exception& error) {
    const std::string cause = first_line(error);
    const std::string lower = ascii_lower(cause);
    const size_t after_source_line = cause.starts_with('[') ? cause.find(']') + 1 : 0;
    throw RankLost(
        lower.find("timed out") != std::string::npos || lower.find("timeout") != std::string::npos
            ? concat("another rank has stalled: no answer within --rank_timeout ", timeout_, " s")
            : concat("another rank has died, given up or lost its connection: ",
                     trim(cause.substr(after_source_line, cause.find(". ") - after_source_line))));
  }
}

Ranks::Wait Ranks::start_sum(const Tensor& tensor) const {
  if (count() == 1) {
    return [] {};
  }
  c10::intrusive_ptr<c10d::Work> work;
  std::vector<Tensor> tensors{tensor};
  guarded([&] { work = backend_for(tensor).allreduce(tensors); });
  return [this, work] { guarded([&] { work->wait(); }); };
}

void Ranks::broadcast(const std::vector<Tensor>& tensors, int source) const {
  if (count() == 1) {
    return;
  }
  const torch::NoGradGuard no_grad;
  for (const std::vector<Tensor>& bucket : in_buckets(tensors)) {
    std::vector<Tensor> flat{torch::flatten_dense_tensors(bucket)};
    c10d::BroadcastOptions options;
    options.rootRank = source;
    guarded([&] { backend_for(flat[0]).broadcast(flat, options)->wait(); });
    if (rank() != source) {
      torch::_foreach_copy_(bucket, torch::unflatten_dense_tensors(flat[0], bucket));
    }
  }
}

void Ranks::send_to_leader(const Tensor& tensor, int source) const {
  std::vector<Tensor> tensors{tensor};
  guarded([&] {
    (leads() ? on_cpu_->recv(tensors, source, 0) : on_cpu_->send(tensors, 0, 0))->wait();
  });
}

Tensor Ranks::gather(const Tensor& tensor) const {
  if (count() == 1) {
    return tensor.unsqueeze(0);
  }
  std::vector<int64_t> shape = tensor.sizes().vec();
  shape.insert(shape.begin(), count());
  Tensor all = torch::empty(shape, tensor.options());
  std::vector<std::vector<Tensor>> outputs{all.unbind(0)};
  std::vector<Tensor> inputs{tensor};
  guarded([&] { on_cpu_->allgather(outputs, inputs)->wait(); });
  return all;
}

std::vector<std::string> Ranks::gather(const std::string& text) const {
  const Tensor lengths = gather(torch::full({1}, std::ssize(text), torch::kLong));
  std::vector<std::string> texts(count());
  if (const auto longest = lengths.max().item<int64_t>(); longest > 0) {
    const Tensor padded = torch::zeros({longest}, torch::kByte);
    std::ranges::copy(text, static_cast<char*>(padded.data_ptr()));
    const Tensor all = gather(padded);
    for (int other = 0; other < count(); ++other) {
      texts[other].assign(static_cast<const char*>(all[other].const_data_ptr()),
                          lengths[other].item<int64_t>());
    }
  }
  return texts;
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

void Ranks::wait_patiently(const std::function<void()>& work) const {
  if (count() == 1) {
    work();
    return;
  }
  std::promise<void> finished;
  // Until all are done, a second thread exchanges with the others whether this one still works.
  const auto keep_in_touch = [this, done = finished.get_future().share(),
                              idleness = Idleness()]() mutable {
    const auto is_done = [&](double seconds) {
      return done.wait_for(in_milliseconds(seconds)) == std::future_status::ready;
    };
    try {
      for (Tensor working = torch::ones({1}); working.item<float>() > 0; sum(working)) {
        const bool works = !is_done(std::min(timeout_ / 4, 1.0));
        if (works && idleness.seconds() > timeout_) {
          throw RankLost(concat("this rank has stalled: it has done nothing for --rank_timeout ",
                                timeout_, " s"));
        }
        working.fill_(works ? 1 : 0);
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

}  // namespace dalle
