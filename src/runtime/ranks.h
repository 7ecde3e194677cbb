#pragma once

#include <array>
#include <functional>
#include <memory>

#include "core/launch.h"
#include "core/progress.h"
#include "runtime/tensor.h"

namespace c10d {
class Backend;
class Store;
class Work;
}  // namespace c10d

namespace dalle {

class WaitReporter;

// Another rank has died, or has not answered in time. No further collective can run.
class RankLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The processes of one run, joined by LibTorch's c10d: Gloo for tensors on the CPU, and NCCL for
// those on a GPU. Every rank must make the same calls in the same order, and any call may throw
// RankLost. For a rank that is alone they cost nothing.
class Ranks {
 public:
  // Makes the result of a collective usable. On a GPU it is the stream that waits, not the host.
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
  bool is_rank_zero() const { return launch_.rank == 0; }

  // Before the first collective on that device. Ends the process if NCCL hangs while connecting.
  void connect(torch::Device device);
  // A process group of `count` of these ranks, in which this one is `rank`. Those that give the
  // same name join one. It must not outlive this.
  std::unique_ptr<Ranks> new_group(const std::string& name, int rank, int count) const;

  // All-reduce: each rank's dense tensor becomes the sum of all.
  Wait start_sum(const Tensor& tensor) const;
  void sum(const Tensor& tensor) const { start_sum(tensor)(); }
  // These three take dense tensors, of which `rows` has a row for each rank.
  // All-gather: row r becomes rank r's `own`.
  Wait start_all_gather(const Tensor& rows, const Tensor& own) const;
  // Reduce-scatter: `own` gains this rank's row of every rank. Gloo needs `room` as large as
  // `rows`, and finds it if none is given.
  Wait start_reduce_scatter(const Tensor& own, const Tensor& rows, const Tensor& room = {}) const;
  // Row r of the result is this rank's row of rank r.
  Tensor all_to_all(const Tensor& rows) const;
  // Each rank's tensors take the values of `source`'s.
  void broadcast(const std::vector<Tensor>& tensors, int source) const;
  // A CPU tensor of rank 0 takes the values of `source`'s. Only those two make this call.
  void send_to_rank_zero(const Tensor& tensor, int source) const;
  // All-gather: [ranks, ...] of a CPU tensor that has one shape on all.
  Tensor gather(const Tensor& tensor) const;
  std::vector<std::string> gather(const std::string& text) const;

  // Runs `work`, which must run no collective. If it throws on any rank, this throws on all.
  void share_failure(const std::function<void()>& work) const;
  // The same, as a barrier for work that may outlast the timeout. The others wait as long as this
  // thread keeps getting processor time. If one is lost meanwhile, this process gets SIGTERM.
  void with_barrier(const std::function<void()>& work) const;
  // The same for work that rank 0 alone runs, but for which it needs the others. Each time that it
  // calls `ask`, they call `answer`. Both may run collectives of other groups.
  using Request = std::array<int64_t, 2>;
  using Ask = std::function<void(const Request&)>;
  void with_requests(const std::function<void(const Ask& ask)>& work, const Ask& answer) const;

  // Released names.
  bool leads() const { return is_rank_zero(); }
  void send_to_leader(const Tensor& tensor, int source) const { send_to_rank_zero(tensor, source); }
  void wait_patiently(const std::function<void()>& work) const { with_barrier(work); }

 private:
  c10d::Backend& backend_for(const Tensor& tensor) const;
  Wait start(const std::function<c10::intrusive_ptr<c10d::Work>()>& collective) const;
  Wait start_all_to_all(Tensor received, Tensor rows) const;
  // Runs `work`, and meanwhile calls `beat` on another thread, with whether it still runs, until
  // that returns false.
  void with_heartbeat(const std::function<void()>& work,
                      const std::function<bool(bool works)>& beat) const;
  // Turns c10d's errors into RankLost.
  void guarded(const std::function<void()>& collective, const Stopwatch& since_start = {}) const;
  void throw_first(const std::exception_ptr& failure) const;

  Launch launch_;
  double timeout_;
  c10::intrusive_ptr<c10d::Store> store_;
  c10::intrusive_ptr<c10d::Backend> on_cpu_;
  c10::intrusive_ptr<c10d::Backend> on_gpu_;
  Launch launched_as_;  // among all the run's ranks
  std::shared_ptr<WaitReporter> reporter_;
  // Those of all the run's groups, until they are aborted.
  std::shared_ptr<std::vector<c10::intrusive_ptr<c10d::Backend>>> gpu_backends_;
};

// A launcher's rendezvous store (a TCPStore) for one machine's ranks, on a free loopback port.
class LoopbackRendezvousStore {
 public:
  LoopbackRendezvousStore();
  LoopbackRendezvousStore(const LoopbackRendezvousStore&) = delete;
  LoopbackRendezvousStore& operator=(const LoopbackRendezvousStore&) = delete;
  ~LoopbackRendezvousStore();

  int port() const { return port_; }

 private:
  c10::intrusive_ptr<c10d::Store> store_;
  int port_ = 0;
};

}  // namespace dalle
