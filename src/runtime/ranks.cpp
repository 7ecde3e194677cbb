#include "runtime/ranks.h"

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/utils.h>

#include "core/deadline.h"
#include "core/error.h"
#include "core/log.h"
#include "runtime/backends.h"
#include "runtime/buckets.h"
#include "runtime/wait_reporter.h"

namespace dalle {

Ranks::Ranks(const Launch& launch, double timeout)
    : launch_(launch),
      timeout_(timeout),
      launched_as_(launch),
      gpu_backends_(std::make_shared<std::vector<Backend>>()) {
  if (count() == 1) {
    return;
  }
  try {
    store_ = open_store(launch, in_milliseconds(timeout));
    on_cpu_ = connect_gloo(store_, launch, in_milliseconds(timeout));
    reporter_ = std::make_shared<WaitReporter>(store_->clone(), launch, timeout);
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw RankLost(concat("the ", count(), " ranks did not all join the rendezvous at ",
                          launch.address, ":", launch.port, " within --rank_timeout ", timeout,
                          " s: ", first_line(error.what())));
  }
}

const Ranks& Ranks::alone() {
  static const Ranks only;
  return only;
}

void Ranks::connect(torch::Device device) {
  if (count() == 1 || !device.is_cuda()) {
    return;
  }
  on_gpu_ = connect_nccl(store_, launch_, in_milliseconds(timeout_));
  if (!on_gpu_) {
    log::warn("this build found no NCCL headers, so gradients go through Gloo, which is slower");
    return;
  }
  gpu_backends_->push_back(on_gpu_);
  // NCCL sets itself up in its first collective, where its watchdog does not look.
  constexpr double kSetUpSeconds = 60;
  const Deadline deadline(
      timeout_ + kSetUpSeconds,
      concat("NCCL did not connect the GPUs within a minute more than --rank_timeout ", timeout_,
             " s. NCCL_DEBUG=INFO shows how far it gets."));
  const Tensor answers = torch::ones({1}, device);
  start_sum(answers)();
  log::info(concat("NCCL joins ", answers.item<float>(), " GPUs"));
}

std::unique_ptr<Ranks> Ranks::new_group(const std::string& name, int rank, int count) const {
  auto group = std::make_unique<Ranks>(Launch{}, timeout_);
  if (count > 1) {
    group->launch_ = {.rank = rank, .ranks = count};
    group->launched_as_ = launched_as_;
    group->reporter_ = reporter_;
    group->gpu_backends_ = gpu_backends_;
    group->store_ = c10::make_intrusive<c10d::PrefixStore>(name, store_);
    guarded([&] {
      group->on_cpu_ =
          connect_gloo(group->store_, launched_as_, in_milliseconds(timeout_), group->launch_);
    });
  }
  return group;
}

c10d::Backend& Ranks::backend_for(const Tensor& tensor) const {
  return tensor.is_cuda() && on_gpu_ ? *on_gpu_ : *on_cpu_;
}

void Ranks::guarded(const std::function<void()>& collective, const Stopwatch& since_start) const {
  const WaitReporter::Waiting waiting(reporter_.get());
  try {
    collective();
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::DistBackendError& error) {
    // NCCL's cause, such as two ranks on one GPU or a small /dev/shm, comes after its first line.
    throw RankLost(
        concat("a collective failed: ", join(split(error.what_without_backtrace(), "\n"), " ")));
  } catch (const std::exception& error) {
    const std::string cause(first_line(error.what()));
    const size_t after_source_line = cause.starts_with('[') ? cause.find(']') + 1 : 0;
    // Gloo throws the same IoException for a timeout as for a closed connection.
    throw RankLost(
        since_start.seconds() >= timeout_
            ? concat("another rank has stalled: no answer within --rank_timeout ", timeout_, " s")
            : concat("another rank has crashed, exited or lost its connection: ",
                     trim(cause.substr(after_source_line, cause.find(". ") - after_source_line))));
  }
}

Ranks::Wait Ranks::start(const std::function<c10::intrusive_ptr<c10d::Work>()>& collective) const {
  c10::intrusive_ptr<c10d::Work> work;
  const Stopwatch since_start;
  guarded([&] { work = collective(); });
  return [this, work, since_start] { guarded([&] { work->wait(); }, since_start); };
}

Ranks::Wait Ranks::start_sum(const Tensor& tensor) const {
  if (count() == 1) {
    return [] {};
  }
  std::vector<Tensor> tensors{tensor};
  return start([&] { return backend_for(tensor).allreduce(tensors); });
}

Ranks::Wait Ranks::start_all_gather(const Tensor& rows, const Tensor& own) const {
  if (own.is_cuda() && on_gpu_) {
    Tensor output = rows.view(-1);
    Tensor input = own.view(-1);
    return start([&] { return on_gpu_->_allgather_base(output, input); });
  }
  // Gloo's own all-gather goes through a second copy of the result.
  rows[rank()].copy_(own);
  std::vector<Wait> arrivals;
  for (int source = 0; source < count() && count() > 1; ++source) {
    std::vector<Tensor> row{rows[source].view(torch::kByte)};
    c10d::BroadcastOptions options;
    options.rootRank = source;
    arrivals.push_back(start([&] { return on_cpu_->broadcast(row, options); }));
  }
  return [arrivals] {
    for (const Wait& arrival : arrivals) {
      arrival();
    }
  };
}

Ranks::Wait Ranks::start_reduce_scatter(const Tensor& own, const Tensor& rows,
                                        const Tensor& room) const {
  // Gloo's own reduce-scatter is an all-reduce, which sends twice as much.
  const bool is_native = own.is_cuda() && on_gpu_;
  Tensor input = rows.view(-1);
  Tensor received =
      room.defined() && !is_native ? room.view(-1) : torch::empty_like(is_native ? own : input);
  const Wait arrival = is_native
                           ? start([&] { return on_gpu_->_reduce_scatter_base(received, input); })
                           : start_all_to_all(received, input);
  return [arrival, own, received, input] {
    arrival();
    for (const Tensor& term : received.view({-1, own.numel()}).unbind()) {
      own.add_(term);
    }
  };
}

Ranks::Wait Ranks::start_all_to_all(Tensor received, Tensor rows) const {
  if (count() == 1) {
    received.copy_(rows);
    return [] {};
  }
  std::vector<int64_t> equal_splits;
  return start(
      [&] { return backend_for(rows).alltoall_base(received, rows, equal_splits, equal_splits); });
}

Tensor Ranks::all_to_all(const Tensor& rows) const {
  Tensor received = torch::empty_like(rows);
  start_all_to_all(received, rows)();
  return received;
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

void Ranks::send_to_rank_zero(const Tensor& tensor, int source) const {
  std::vector<Tensor> tensors{tensor};
  guarded([&] {
    (is_rank_zero() ? on_cpu_->recv(tensors, source, 0) : on_cpu_->send(tensors, 0, 0))->wait();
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

}  // namespace dalle
