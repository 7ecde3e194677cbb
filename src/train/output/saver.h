#pragma once

#include "train/output/run_files.h"

namespace dalle {

// Decides what becomes of a run's state: the checkpoint if it is healthy, a file among the logs if
// it has diverged, or nothing yet. Unless it says otherwise, every rank must make each call.
class Saver {
 public:
  struct Run {
    const RunFolder& folder;
    const TrainingData& data;
    const RunSetup& setup;
    const Position& position;
    DivergenceMonitor& monitor;
    std::function<Checkpoint()> state;
    Engine& engine;
  };

  // What `run` refers to must outlive it.
  explicit Saver(Run run);

  // As of the monitor's last check.
  void save(bool last);
  // After a failure between two updates of the weights. The other ranks may be gone.
  void rescue();

  // The rest run no collective.
  // A save was due while the weights were not known to be healthy, and they may be now.
  bool owes_a_save() const { return has_put_off_ && !run_.monitor.has_diverged(); }
  // A short trial of a new model never has, as long as it is finite.
  bool has_diverged(bool last) const;
  // With advice.
  [[noreturn]] void stop_as_diverged();
  // Null but on rank 0.
  RunFiles* files() const { return files_.get(); }

 private:
  void write(Checkpoint checkpoint, bool last);

  Run run_;
  const Ranks& ranks_;
  int64_t first_step_;
  std::unique_ptr<RunFiles> files_;
  OptionValues earlier_options_;  // of the resumed run
  bool has_new_weights_ = true;   // random ones, or those of a run that resumes unchanged
  bool has_put_off_ = false;
  bool has_rescued_ = false;
};

}  // namespace dalle
