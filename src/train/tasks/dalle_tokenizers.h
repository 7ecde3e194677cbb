#pragma once

#include "models/dalle.h"
#include "train/tasks/train_dalle.h"

// The frozen parts of a run of train_dalle: its two tokenizers, and any text encoder.
namespace dalle {

// Both set options.model.text_encoder. Here the text tokenizer is null if it is to be learned, and
// pictures are to be fitted as the image tokenizer's were.
Dalle load_new_tokenizers(TrainDalleOptions& options);
Dalle load_resumed_tokenizers(TrainDalleOptions& options, Checkpoint& resumed);

// Learns the text tokenizer, if there is none yet.
void fit_tokenizers(Dalle& model, const TrainingData& data, const TrainDalleOptions& options);

// Tries the image tokenizer on the pictures, and caches their tokens if no crop is random. The
// model is on its device.
void prepare_image_tokens(const Pipeline& model, TrainingData& data,
                          const TrainDalleOptions& options,
                          const std::optional<Checkpoint>& resumed);

}  // namespace dalle
