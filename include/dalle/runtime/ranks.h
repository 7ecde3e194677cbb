#pragma once

#include <torch/types.h>

#include <functional>

#include "dalle/core/launch.h"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace dalle {

// Another rank has died, or has not answered in time. Nothing more can be exchanged.
class RankLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The processes of one run, joined by LibTorch's c10d: Gloo for tensors on the CPU, and NCCL for
// those on a GPU. Every rank must make the same calls in the same order, and any call may throw
// RankLost. For a rank that is alone they cost nothing.
class Ranks {
 public:
  // Makes the result of an exchange usable. On a GPU it is the stream that waits, not the host.
  using Wait = std::function<void()>;

  // Waits for the others to start. No wait, then or later, lasts longer than `timeout` seconds.
  explicit Ranks(const Launch& launch = {}, double timeout = 0);
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  static const Ranks& alone();

  int rank() const { return launch_.rank; }
  int count() const { return launch_.ranks; }
  // Rank 0 writes the run's files.
  bool leads() const { return launch_.rank == 0; }

  // Before any tensor on that device is exchanged. Ends the process if NCCL hangs while connecting.
  void connect(torch::Device device);

  // Each rank's dense tensor becomes the sum of all.
  Wait start_sum(const torch::Tensor& tensor) const;
  void sum(const torch::Tensor& tensor) const { start_sum(tensor)(); }
  // Each rank's tensors take the values of `source`'s.
  void broadcast(const std::vector<torch::Tensor>& tensors, int source) const;
  // A CPU tensor of rank 0 takes the values of `source`'s. Only those two make this call.
  void send_to_leader(const torch::Tensor& tensor, int source) const;
  // [ranks, ...] of a CPU tensor that has one shape on all.
  torch::Tensor gather(const torch::Tensor& tensor) const;
  std::vector<std::string> gather(const std::string& text) const;

  // Runs `work`, which must exchange nothing. If it throws on any rank, this throws on all.
  void share_failure(const std::function<void()>& work) const;
  // The same for work that may take longer than the timeout. The others wait as long as this
  // thread keeps getting processor time. If one is lost meanwhile, this process gets SIGTERM.
  void wait_patiently(const std::function<void()>& work) const;

 private:
  c10d::Backend& backend_for(const torch::Tensor& tensor) const;
  // Turns c10d's errors into RankLost.
  void guarded(const std::function<void()>& exchange) const;
  void throw_first(const std::exception_ptr& failure) const;

  Launch launch_;
  double timeout_;
  c10::intrusive_ptr<c10d::Store> store_;
  c10::intrusive_ptr<c10d::Backend> on_cpu_;
  c10::intrusive_ptr<c10d::Backend> on_gpu_;
};

// A launcher's meeting place for the ranks of one machine, on a free port of the loopback address.
class LoopbackMeetingPlace {
 public:
  LoopbackMeetingPlace();
  LoopbackMeetingPlace(const LoopbackMeetingPlace&) = delete;
  LoopbackMeetingPlace& operator=(const LoopbackMeetingPlace&) = delete;
  ~LoopbackMeetingPlace();

  int port() const { return port_; }

 private:
  c10::intrusive_ptr<c10d::Store> store_;
  int port_ = 0;
};

}  // namespace dalle
