#pragma once

#include "checkpoint/checkpoint.h"
#include "models/clip/clip.h"
#include "models/dalle.h"

// Puts models into a checkpoint, and builds them again from one, on the CPU.
namespace dalle {

void put_image_tokenizer(Checkpoint& checkpoint, const ImageTokenizer& tokenizer);
std::shared_ptr<ImageTokenizer> load_image_tokenizer(const Checkpoint& checkpoint);
// Of an image tokenizer on its own, whose weights suit any size.
void set_image_size(Checkpoint& checkpoint, ImageSize size);
// An InputError unless the two image tokenizers differ only in their decoders.
void replace_image_decoder(Checkpoint& checkpoint, const Checkpoint& tuned);

std::shared_ptr<const TextTokenizer> stored_text_tokenizer(const Checkpoint& checkpoint);
// Of a transformer. An imported one can have more than its tokenizer.
int64_t text_vocabulary_size(const Checkpoint& checkpoint);

// Whether one of our runs wrote it. An imported file has at most Adam's moments.
bool has_training_state(const Checkpoint& checkpoint);
// The models of this kind alone, with their options as those of a run that has not begun. A
// transformer's checkpoint can give its image tokenizer.
Checkpoint without_training_state(const Checkpoint& checkpoint, CheckpointKind kind);

// These serve every model family.
void put_dalle(Checkpoint& checkpoint, const Pipeline& model);
Pipeline load_pipeline(const Checkpoint& checkpoint);
// The transformer alone, for tokenizers from `load_tokenizers`. `options` are for DALL-E's, as
// below.
std::shared_ptr<ImageTokenModel> load_model(const Checkpoint& checkpoint, const Dalle& tokenizers,
                                            const std::optional<TransformerOptions>& options);
bool is_dalle_family(const Checkpoint& checkpoint);

// The DALL-E family's.
void put_sparse_layout(Checkpoint& checkpoint, const BlockLayout& layout);
// `options` replaces the stored ones, for a run that resumes with another dropout or loss weight.
Dalle load_dalle(const Checkpoint& checkpoint,
                 const std::optional<TransformerOptions>& options = std::nullopt);
// The same in two steps, between which the transformer is null.
Dalle load_tokenizers(const Checkpoint& checkpoint);
void load_transformer(const Checkpoint& checkpoint, Dalle& model,
                      const std::optional<TransformerOptions>& options = std::nullopt);

void put_clip(Checkpoint& checkpoint, const Clip& model);
std::shared_ptr<Clip> load_clip(const Checkpoint& checkpoint);

}  // namespace dalle
