#pragma once

#include "dalle/checkpoint/checkpoint.h"
#include "dalle/models/dalle.h"

// Puts models into a checkpoint, and builds them again from one, on the CPU.
namespace dalle {

void put_image_tokenizer(Checkpoint& checkpoint, const ImageTokenizer& tokenizer);
std::shared_ptr<ImageTokenizer> load_image_tokenizer(const Checkpoint& checkpoint);
void load_image_tokenizer_weights(const Checkpoint& checkpoint, const ImageTokenizer& tokenizer);

// Of a transformer. An imported one can have more than its tokenizer.
int64_t text_vocabulary_size(const Checkpoint& checkpoint);

// The models alone, with their options as those of a run that has not begun.
Checkpoint without_training_state(const Checkpoint& checkpoint);

void put_dalle(Checkpoint& checkpoint, const Dalle& model);
// `options` replaces the stored ones, for a run that goes on with another dropout or loss weight.
Dalle load_dalle(const Checkpoint& checkpoint,
                 const std::optional<TransformerOptions>& options = std::nullopt);

}  // namespace dalle
