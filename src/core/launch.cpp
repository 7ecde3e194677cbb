#include "core/launch.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/options.h"
#include "core/random.h"

namespace dalle {
namespace {

struct Launcher {
  const char* ranks;
  const char* rank;
  const char* local_ranks;
  const char* local_rank;
};

// torchrun may run under mpirun, and either under srun, so the first that is set counts.
constexpr std::array kLaunchers{Launcher{.ranks = "WORLD_SIZE",
                                         .rank = "RANK",
                                         .local_ranks = "LOCAL_WORLD_SIZE",
                                         .local_rank = "LOCAL_RANK"},
                                Launcher{.ranks = "OMPI_COMM_WORLD_SIZE",
                                         .rank = "OMPI_COMM_WORLD_RANK",
                                         .local_ranks = "OMPI_COMM_WORLD_LOCAL_SIZE",
                                         .local_rank = "OMPI_COMM_WORLD_LOCAL_RANK"},
                                Launcher{.ranks = "PMI_SIZE",
                                         .rank = "PMI_RANK",
                                         .local_ranks = "MPI_LOCALNRANKS",
                                         .local_rank = "MPI_LOCALRANKID"},
                                // Not SLURM_NTASKS, which a batch script's one process has too.
                                Launcher{.ranks = "SLURM_STEP_NUM_TASKS",
                                         .rank = "SLURM_PROCID",
                                         .local_ranks = "",
                                         .local_rank = "SLURM_LOCALID"}};

std::optional<int> number_in(const Environment& variable, const std::string& name,
                             Range<int64_t> range) {
  const std::string text = variable(name);
  if (text.empty()) {
    return std::nullopt;
  }
  try {
    return static_cast<int>(parse_whole_number(text, range));
  } catch (const InputError& error) {
    throw InputError("the environment variable ", name, ": ", error.what());
  }
}

// "gpu[07-09,12],login" -> "gpu07"
std::string first_slurm_host(const std::string& list) {
  std::string host;
  bool in_range = false;
  bool past_first = false;
  for (const char letter : list) {
    if (letter == '[' || letter == ']') {
      in_range = letter == '[';
      past_first = false;
    } else if (letter == ',' && !in_range) {
      break;
    } else if (in_range && (letter == ',' || letter == '-')) {
      past_first = true;
    } else if (!past_first) {
      host += letter;
    }
  }
  return host;
}

// There the step's other tasks are shells without a terminal, which have ended. An interactive
// shell gives each command a process group of its own, and a script does not.
bool is_in_srun_shell(const Environment& variable) {
  const std::optional<int> task = number_in(variable, "SLURM_TASK_PID", {1, 1 << 30});
  return !variable("SLURM_PTY_PORT").empty() && (!task || getpgid(*task) != getpgrp());
}

// Two jobs on one machine should not choose the same, and none a port that the system hands out.
int port_of_job(const Environment& variable, bool is_slurm_step) {
  constexpr int kFirst = 20'000;
  constexpr uint64_t kCount = 10'000;
  const std::string job =
      concat(variable("SLURM_JOB_ID"), ".", is_slurm_step ? variable("SLURM_STEP_ID") : "",
             variable("PMIX_NAMESPACE"));
  return kFirst + static_cast<int>(derive_seed(0, job) % kCount);
}

// Inside a Slurm job, mpirun starts its own machine's ranks itself and the others' in a step, so a
// step's variables are common to all ranks only if srun started them.
void find_rendezvous(const Environment& variable, Launch& launch) {
  const bool is_slurm_step = variable("SLURM_STEP_NUM_TASKS") == std::to_string(launch.ranks) &&
                             variable("OMPI_COMM_WORLD_SIZE").empty() &&
                             variable("MPI_LOCALNRANKS").empty();
  launch.address = variable("MASTER_ADDR");
  if (launch.address.empty()) {
    launch.address = launch.local_ranks == launch.ranks
                         ? "127.0.0.1"
                         : first_slurm_host(variable(is_slurm_step ? "SLURM_STEP_NODELIST"
                                                                   : "SLURM_JOB_NODELIST"));
  }
  if (launch.address.empty()) {
    throw InputError("this is rank ", launch.rank, " of ", launch.ranks,
                     ", but MASTER_ADDR is not set. Set it to the address of rank 0's machine.");
  }
  launch.port =
      number_in(variable, "MASTER_PORT", {1, 65535}).value_or(port_of_job(variable, is_slurm_step));
  launch.launcher_listens = variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  launch.attempt = number_in(variable, "TORCHELASTIC_RESTART_COUNT", {0, 1 << 30}).value_or(0);
}

}  // namespace

Launch read_launch(const Environment& variable) {
  const auto* launcher = std::ranges::find_if(kLaunchers, [&](const Launcher& names) {
    return !variable(names.ranks).empty() && !variable(names.rank).empty();
  });
  if (launcher == kLaunchers.end()) {
    if (number_in(variable, "WORLD_SIZE", {1, Launch::kMaxRanks}) > 1) {
      throw InputError("WORLD_SIZE is set, but RANK is not. Set both or neither.");
    }
    return {};
  }
  if (launcher == &kLaunchers.back() && is_in_srun_shell(variable)) {
    return {};
  }
  Launch launch{.ranks = number_in(variable, launcher->ranks, {1, Launch::kMaxRanks}).value(),
                .ranks_variable = launcher->ranks};
  if (launch.ranks == 1) {
    return launch;
  }
  const Range<int64_t> any_rank{0, launch.ranks - 1};
  launch.rank = number_in(variable, launcher->rank, any_rank).value();
  const char* local_rank =
      variable(launcher->local_rank).empty() ? "SLURM_LOCALID" : launcher->local_rank;
  launch.local_rank = number_in(variable, local_rank, any_rank).value_or(0);
  launch.local_ranks = number_in(variable, launcher->local_ranks, {1, launch.ranks});
  if (const std::optional<int> machines =
          number_in(variable, "SLURM_STEP_NUM_NODES", {1, Launch::kMaxRanks});
      machines && !launch.local_ranks && launcher != kLaunchers.begin()) {
    launch.local_ranks = (launch.ranks + *machines - 1) / *machines;
  }
  find_rendezvous(variable, launch);
  return launch;
}

}  // namespace dalle
