#include "train/output/run_folder.h"

#include <sys/stat.h>

#include <iomanip>

#include "checkpoint/models.h"
#include "checkpoint/open.h"
#include "core/log.h"
#include "data/folder.h"

namespace dalle {

namespace {

// 0 if there is no such file.
uint64_t file_number(const fs::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return status.st_ino;
}

// What the weights were taught comes along with them: how their samples were prepared, and their
// loss. Rates, schedules and limits start anew.
Checkpoint weights_to_start_from(const Checkpoint& source, CheckpointKind kind) {
  Checkpoint start = without_training_state(source, kind);
  const OptionValues before = source.kind() == kind ? source.values("run") : OptionValues{};
  OptionValues run = start.values("run");
  for (const char* name : {"random_resize_crop_lower_ratio",
                           "fit",
                           "truncate_captions",
                           "null_cond_prob",
                           "bpe_dropout",
                           "word_dropout",
                           "random_flip",
                           "sampling_defaults",
                           "smooth_l1_loss",
                           "l1_loss",
                           "clamp_loss",
                           "kl_loss_weight",
                           "straight_through",
                           "reinmax",
                           "quant_beta",
                           "codebook_weight",
                           "dropout",
                           "quant_ema_decay",
                           "quant_ema_eps",
                           "lpips_weight",
                           "disc_weight"}) {
    if (before.contains(name)) {
      run[name] = before.at(name);
    }
  }
  start.put_values("run", run);
  return start;
}

}  // namespace

RunFolder::RunFolder(const fs::path& output_dir, CheckpointKind kind, const std::string& name,
                     Access access)
    : kind_(kind),
      checkpoint_path_(output_dir /
                       ((name.empty() ? checkpoint_kind_name(kind) : name) + ".safetensors")),
      logs_(checkpoint_path_.parent_path() / "logs" / checkpoint_path_.stem()) {
  if (access == Access::kGuest) {
    return;
  }
  require_writable_folder(checkpoint_path_.parent_path());
  require_writable_folder(logs_);
  std::error_code removed;
  current_folder_ = fs::current_path(removed);
  take_lock();
}

void RunFolder::take_lock() const {
  if (lock_.emplace(logs_ / kLogsMarker).held_elsewhere()) {
    throw InputError("another train_", trainer_name(kind_), " is running in ",
                     checkpoint_path_.parent_path(), ". Stop it, or choose another --output_dir.");
  }
  locked_file_ = file_number(logs_ / kLogsMarker);
}

bool RunFolder::restore() const {
  if (!lock_) {
    return false;
  }
  // A folder that cannot be made shows when the checkpoint is written.
  std::error_code failure;
  const bool was_removed = !fs::exists(logs_ / kLogsMarker, failure);
  if (was_removed) {
    fs::create_directories(current_folder_ / logs_, failure);
    if (fs::current_path(failure).empty()) {
      fs::current_path(current_folder_, failure);  // it was the output folder, or within that
    }
  }
  if (file_number(logs_ / kLogsMarker) != locked_file_) {
    take_lock();
  }
  return was_removed && fs::exists(logs_, failure);
}

std::optional<Checkpoint> RunFolder::starting_point(const TrainOptions& options,
                                                    const fs::path& source) const {
  const bool adapts = kind_ == CheckpointKind::kLora;  // then --init_from is its base model
  if (!options.init_from.empty() && !source.empty() && !adapts) {
    throw InputError("--init_from starts a new run, and --", trainer_name(kind_),
                     "_path continues one. Keep one of them.");
  }
  const bool resumes = !source.empty();
  if (!fs::exists(checkpoint_path_)) {
    if (const std::set<int64_t> steps = copied_steps(); !steps.empty() && !resumes) {
      throw InputError(copy_path(*steps.rbegin()), " belongs to another run. Resume it with --",
                       trainer_name(kind_), "_path, or choose another --output_dir.");
    }
    if (!options.init_from.empty() && !resumes) {
      return weights_to_start_from(open_checkpoint(options.init_from),
                                   adapts ? CheckpointKind::kDalle : kind_);
    }
    return resumes ? std::optional(open_checkpoint(source, kind_)) : std::nullopt;
  }
  std::error_code no_such_source;
  const bool is_source =
      resumes && fs::equivalent(resolve_checkpoint_path(source), checkpoint_path_, no_such_source);
  if (!options.resume && !is_source) {
    throw InputError(checkpoint_path_, " already exists. Add --resume to continue that run",
                     source.empty() ? "" : concat(" instead of ", source),
                     ", or choose another --output_dir.");
  }
  if (!source.empty() && !is_source) {
    log::warn(concat("--resume continues ", checkpoint_path_, ", so ", source, " is not read"));
  }
  if (!options.init_from.empty() && !adapts) {
    log::warn(concat("--resume continues ", checkpoint_path_, ", so --init_from is not read"));
  }
  return Checkpoint::read(checkpoint_path_, kind_);
}

fs::path RunFolder::copy_path(int64_t step) const {
  return checkpoint_path_.parent_path() / "checkpoints" /
         concat(checkpoint_path_.stem().native(), "-step_", std::setfill('0'), std::setw(7), step,
                ".safetensors");
}

std::set<int64_t> RunFolder::copied_steps() const {
  std::set<int64_t> steps;
  std::error_code no_copies;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(copy_path(0).parent_path(), no_copies)) {
    const std::string name = entry.path().filename();
    const int64_t step = std::strtoll(&name[name.rfind('_') + 1], nullptr, 10);
    if (entry.path() == copy_path(step)) {
      steps.insert(step);
    }
  }
  return steps;
}

void RunFolder::keep_copy(int64_t step, int64_t count) const {
  if (count == 0) {
    return;
  }
  try {
    const fs::path path = copy_path(step);
    fs::create_directories(path.parent_path());
    fs::remove(path);
    // A save replaces the checkpoint and never rewrites it, so a second name is as good as a copy.
    std::error_code no_links;
    fs::create_hard_link(checkpoint_path_, path, no_links);
    if (no_links) {
      AtomicFile copy(path, Durability::kSynced);
      copy.write(raw_bytes(map_file(checkpoint_path_)));
      copy.commit();
    }
    // After going back to an earlier copy, the later ones are left alone.
    std::set<int64_t> steps = copied_steps();
    steps.erase(steps.upper_bound(step), steps.end());
    while (std::ssize(steps) > count) {
      fs::remove(copy_path(steps.extract(steps.begin()).value()));
    }
  } catch (const std::runtime_error& error) {
    log::warn(concat("the checkpoint is saved, but its copy is not: ", error.what()));
  }
}

}  // namespace dalle
