#include "cli/launcher.h"

#include <ATen/Parallel.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "core/log.h"
#include "core/progress.h"
#include "core/stop_signal.h"
#include "runtime/device.h"
#include "runtime/ranks.h"

namespace dalle::cli {
namespace {

constexpr int64_t kMaxProcesses = 256;

// torchrun's variables, and the rest of this process's.
Arguments environment_of(int rank, int ranks, int port) {
  OptionValues variables{{"RANK", concat(rank)},
                         {"LOCAL_RANK", concat(rank)},
                         {"WORLD_SIZE", concat(ranks)},
                         {"LOCAL_WORLD_SIZE", concat(ranks)},
                         {"MASTER_ADDR", "127.0.0.1"},
                         {"MASTER_PORT", concat(port)},
                         {"TORCHELASTIC_USE_AGENT_STORE", "True"}};
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    variables.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  variables.emplace("OMP_NUM_THREADS", concat(std::max(at::get_num_threads() / ranks, 1)));
  variables.emplace("NCCL_SOCKET_IFNAME", "lo");
  Arguments entries;
  for (const auto& [name, value] : variables) {
    entries.push_back(concat(name, "=", value));
  }
  return entries;
}

std::vector<char*> pointers_to(Arguments& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// It ends with this process, however that ends, so that no rank is left holding the run's lock.
pid_t start_child(Arguments arguments, Arguments environment) {
  const std::string program = fs::read_symlink("/proc/self/exe");
  arguments.insert(arguments.begin(), program);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(environment);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
      execve(program.c_str(), argv.data(), envp.data());
    }
    _exit(1);
  }
  if (child < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a rank");
  }
  return child;
}

class Supervisor {
 public:
  explicit Supervisor(double timeout) : timeout_(timeout) {}

  void add(int rank, pid_t child) { running_[rank] = child; }

  int wait_for_all() {
    while (!running_.empty()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      if (StopSignal::received() != 0 && !std::exchange(passed_signal_on_, true)) {
        signal_all(StopSignal::received());
      }
      std::erase_if(running_,
                    [this](const auto& entry) { return reap(entry.first, entry.second); });
      if (has_waited_enough() && !running_.empty() && !std::exchange(killed_, true)) {
        log::error(concat("rank ", running_.begin()->first, " is not responding; killing it"));
        signal_all(SIGKILL);
      }
    }
    return status_;
  }

 private:
  void signal_all(int number) const {
    for (const auto& [rank, child] : running_) {
      kill(child, number);
    }
  }

  // Returns whether it has ended.
  bool reap(int rank, pid_t child) {
    int ending = 0;
    if (waitpid(child, &ending, WNOHANG) == 0) {
      return false;
    }
    int status = WEXITSTATUS(ending);
    if (WIFSIGNALED(ending) && WTERMSIG(ending) == StopSignal::received()) {
      status = status_after(WTERMSIG(ending));
    } else if (WIFSIGNALED(ending)) {
      status = 1;
      if (!killed_) {
        log::error(concat("rank ", rank, " was killed by signal ", WTERMSIG(ending),
                          WTERMSIG(ending) == SIGKILL ? ", as when memory runs out" : ""));
      }
    }
    if (status != 0 && (status_ == 0 || rank == 0)) {
      status_ = status;
      since_failure_ = {};
    }
    return true;
  }

  bool has_waited_enough() const {
    // Only rank 0 has anything to save. The others need a moment to say why they end.
    constexpr double kMoment = 5;
    return status_ != 0 && since_failure_.seconds() > (running_.contains(0) ? timeout_ : kMoment);
  }

  double timeout_;
  std::map<int, pid_t> running_;
  int status_ = 0;  // rank 0's, or else that of the first to fail
  Stopwatch since_failure_;
  bool passed_signal_on_ = false;
  bool killed_ = false;
};

}  // namespace

void LaunchOptions::declare(OptionSet& options) {
  options.begin_group("Distributed training", Lifetime::kInvocation);
  options.add(
      {.name = "gpus",
       .help = "Train on this many of the machine's GPUs, on all with -1, or on a list such as 0,2",
       .placeholder = "N",
       .parse =
           [this](const std::string& text) {
             gpus = trim(text);
             wanted_gpus();
           },
       .text = [this] { return gpus; }});
  options.add("processes", processes, {1, kMaxProcesses},
              "Train in this many processes on the CPU");
}

std::vector<int> LaunchOptions::wanted_gpus() const {
  std::vector<int> numbers;
  if (gpus.find(',') != std::string::npos) {
    for (const std::string& item : split(gpus, ",")) {
      const auto number = static_cast<int>(parse_whole_number(item, {0, kMaxProcesses - 1}));
      if (std::ranges::count(numbers, number) > 0) {
        throw InputError("GPU ", number, " is listed twice");
      }
      numbers.push_back(number);
    }
  } else if (!gpus.empty()) {
    const int64_t count = parse_whole_number(gpus, {-1, Launch::kMaxRanks});
    numbers.resize(count < 0 ? list_gpus().size() : count);
    std::iota(numbers.begin(), numbers.end(), 0);
  }
  return numbers;
}

int launch_ranks(int ranks, const Arguments& arguments, double timeout) {
  const LoopbackRendezvousStore place;
  const StopSignal stop_signal;
  Supervisor supervisor(timeout);
  for (int rank = 0; rank < ranks; ++rank) {
    supervisor.add(rank, start_child(arguments, environment_of(rank, ranks, place.port())));
  }
  return supervisor.wait_for_all();
}

}  // namespace dalle::cli
