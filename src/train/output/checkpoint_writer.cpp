#include "train/output/checkpoint_writer.h"

#include <span>

#include "core/log.h"

namespace dalle {
namespace {

// Not by LibTorch, which would start a second pool of threads beside training's.
bool is_finite(const Tensor& tensor) {
  if (tensor.scalar_type() != torch::kFloat) {
    return true;
  }
  const Tensor values = tensor.cpu().contiguous();
  return std::ranges::count_if(std::span(values.const_data_ptr<float>(), values.numel()),
                               [](float value) { return !std::isfinite(value); }) == 0;
}

}  // namespace

CheckpointWriter::CheckpointWriter(const RunFolder& folder, int64_t copies_kept, int64_t saved_step)
    : folder_(folder), copies_kept_(copies_kept), saved_step_(saved_step) {}

void CheckpointWriter::write(Checkpoint checkpoint, const Job& job) {
  wait();
  job_ = job;
  if (job.in_background) {
    checkpoint.copy_tensors();
  }
  writing_ = std::async(job.in_background ? std::launch::async : std::launch::deferred,
                        [this, job, content = std::move(checkpoint)]() mutable {
                          // The copy is freed now, and not when the result is fetched.
                          const Checkpoint held = std::move(content);
                          return write_now(held, job);
                        });
  if (!job.in_background) {
    wait();
  }
}

bool CheckpointWriter::write_now(const Checkpoint& checkpoint, const Job& job) const {
  const auto is_sound = [&](const auto& entry) {
    const auto& [name, tensor] = entry;
    return tensor.is_meta() ? checkpoint.deferred().at(name).is_finite : is_finite(tensor);
  };
  try {
    if (job.has_diverged || !std::ranges::all_of(checkpoint.tensors(), is_sound)) {
      checkpoint.write(folder_.diverged_path());
      log::warn(concat(job.has_diverged ? "the run has diverged" : "a weight is not finite",
                       ", so step ", job.step, " is saved as ", folder_.diverged_path(), ". ",
                       what_is_safe()));
      return false;
    }
    checkpoint.write(folder_.checkpoint_path());
  } catch (const WriteError& error) {
    if (!job.is_last) {
      log::warn(concat("step ", job.step, " is not saved: ", error.what(), ". ", what_is_safe()));
    }
    throw;
  }
  folder_.keep_copy(job.step, copies_kept_);
  return true;
}

void CheckpointWriter::wait() {
  try {
    if (writing_.valid() && writing_.get()) {
      saved_step_ = job_.step;
      failures_ = 0;
    }
  } catch (const WriteError& error) {
    if (++failures_ >= kMaxFailures || job_.is_last) {
      throw WriteError(concat(error.what(), ". ", what_is_safe(), " Free space, and --resume."));
    }
  }
}

std::string CheckpointWriter::what_is_safe() const {
  std::error_code unreadable;
  return fs::exists(folder_.checkpoint_path(), unreadable)
             ? concat(folder_.checkpoint_path(), " is intact, at step ", saved_step_, ".")
             : "This run has no checkpoint yet.";
}

}  // namespace dalle
