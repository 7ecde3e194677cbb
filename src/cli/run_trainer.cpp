#include "cli/run_trainer.h"

#include "core/log.h"

namespace dalle::cli {

int place_ranks(const LaunchOptions& launch, ScalingOptions& scaling, RuntimeOptions& runtime) {
  std::vector<int> gpus = launch.wanted_gpus();
  if (!gpus.empty() && launch.processes > 1) {
    throw InputError("--gpus and --processes both say how many ranks there are. Keep one.");
  }
  if (!scaling.gpu_model.empty() && trim(launch.gpus) == "-1") {
    throw InputError("--gpus -1 is all of this machine's. With --gpu_model, give their number.");
  }
  const Launch own = read_launch();
  const bool starts_ranks = own.ranks == 1 && !scaling.dry_run;
  const int64_t wanted = std::max(launch.processes, std::ssize(gpus));
  if (scaling.dry_run) {
    scaling.planned_ranks = wanted;
  }
  if (!gpus.empty()) {
    const int64_t present = std::ssize(list_gpus());
    if (std::erase_if(gpus, [&](int number) { return number >= present; }) > 0 && starts_ranks) {
      log::warn(concat("--gpus ", launch.gpus, ": this machine has ",
                       present == 0 ? "no GPU, so the run is on the CPU"
                                    : concat(present, ", and the run uses those that exist")));
    }
  }
  const bool takes_gpu = own.local_rank < std::ssize(gpus);
  if (takes_gpu && (runtime.device == "auto" || runtime.device == "cuda")) {
    runtime.device = concat("cuda:", gpus[own.local_rank]);
  } else if (takes_gpu && gpus.size() > 1) {
    throw InputError("--gpus ", launch.gpus, " gives each rank a GPU, so leave out --device");
  } else if (runtime.device == "auto" && (launch.processes > 1 || launch.gpus == "0")) {
    runtime.device = "cpu";
  }
  return starts_ranks ? static_cast<int>(std::max(launch.processes, std::ssize(gpus))) : 1;
}

}  // namespace dalle::cli
