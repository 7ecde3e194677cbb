#include <iomanip>

#include "train/loop/divergence.h"

namespace dalle {
namespace {

// A lower learning rate, and the earlier values of what has changed since `before`.
std::string flags_against_divergence(const RunSetup& setup, const OptionValues& before) {
  // A third of an absurd learning rate is still absurd.
  constexpr double kSafeRate = 0.003;
  const std::set<std::string> harmless{"allow_divergence",  "epochs",
                                       "eval_every",        "keep_n_checkpoints",
                                       "log_every",         "max_time",
                                       "num_images_save",   "patience",
                                       "preview_prompts",   "save_every_n_steps",
                                       "schedule_steps",    "schedule_follows_epochs",
                                       "learning_rate",     "activation_checkpointing",
                                       "offload_optimizer", "shard_optimizer",
                                       "shard_weights"};
  const double rate = setup.options.schedule.learning_rate;
  ScheduleOptions earlier{.learning_rate = rate};
  if (before.contains("learning_rate")) {
    declared(earlier).assign("learning_rate", before.at("learning_rate"));
  }
  std::string flags =
      earlier.learning_rate < rate && earlier.learning_rate > 0
          ? concat("--learning_rate ", before.at("learning_rate"))
          : concat("--learning_rate ", std::setprecision(1), std::min(rate / 3, kSafeRate));
  for (const auto& [name, value] : setup.stored_options) {
    if (const auto old = before.find(name);
        old != before.end() && old->second != value && !harmless.contains(name)) {
      const bool is_switch = value == "true" || value == "false";
      flags += concat(" --", name, is_switch ? "=" : " ", old->second);
    }
  }
  return flags;
}

}  // namespace

std::string divergence_advice(const DivergedRun& run) {
  const fs::path& path = run.folder.checkpoint_path();
  const bool is_half = run.setup.runtime.compute_type == torch::kHalf;
  const std::string flags = flags_against_divergence(
      run.setup, run.saved_step == run.first_step ? run.earlier_options : OptionValues{});
  const char* precision = is_half ? " If that fails too, add --precision fp32." : "";
  const char* otherwise =
      run.is_finite ? " If the rise is expected, --allow_divergence accepts it." : precision;
  if (run.was_diverged_at_start && is_half && !run.is_finite) {
    return "These weights overflow in fp16. Run the same command with --precision fp32.";
  }
  if (run.was_diverged_at_start && !run.earlier_options.empty()) {
    return concat("The checkpoint had diverged before it was saved, so resuming it cannot help. ",
                  "Choose another --output_dir and ", flags,
                  ", and start from an earlier checkpoint with --init_from, or from scratch.");
  }
  if (!fs::exists(path)) {
    return concat("No good state was saved. Run the same command with ", flags, ".", otherwise);
  }
  return concat(path, " has not diverged. Run the same command with ", flags,
                ", and --resume from step ", run.saved_step, ".", otherwise);
}

}  // namespace dalle
