#pragma once

#include "dalle/train/train_clip.h"

namespace dalle {

// The data and the options must outlive it.
std::unique_ptr<Task> make_clip_task(std::shared_ptr<Clip> model, TrainingData& data,
                                     const TrainClipOptions& options);

}  // namespace dalle
