#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/environment.h"

namespace dalle {

// This process's place among those of one run, as its launcher describes it.
struct Launch {
  static constexpr int kMaxRanks = 4096;

  int rank = 0;
  int ranks = 1;
  int local_rank = 0;
  std::optional<int> local_ranks;  // on this machine, if the launcher says

  // The rendezvous address. Rank 0 listens there, unless the launcher does.
  std::string address;
  int port = 0;
  bool launcher_listens = false;
  int attempt = 0;  // torchrun's restarts, as this machine's agent counts them
  std::string ranks_variable = "WORLD_SIZE";  // which said how many ranks there are
};

// An environment variable's value, or "" if it is unset.
using Environment = std::function<std::string(const std::string& name)>;

// From the variables of torchrun, mpirun or srun. With none of them, or in the interactive shell of
// `srun --pty`, a rank that is alone.
Launch read_launch(const Environment& variable = environment_variable);

}  // namespace dalle
