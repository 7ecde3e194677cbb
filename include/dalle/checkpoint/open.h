#pragma once

#include "dalle/checkpoint/import/import.h"
#include "dalle/models/dalle.h"
#include "dalle/text/tokenizer_choice.h"

// The door for every checkpoint that a user names.
namespace dalle {

// The file that the path stands for. A missing X.pt is the X.safetensors beside it, so that
// DALLE-pytorch's commands run as typed.
std::filesystem::path resolve_checkpoint_path(const std::filesystem::path& path);

// Ours or another project's, told apart by content.
Checkpoint open_checkpoint(const std::filesystem::path& path, const ImportOptions& options = {});
Checkpoint open_checkpoint(const std::filesystem::path& path, CheckpointKind kind,
                           const ImportOptions& options = {});

// Gives an imported transformer its text tokenizer. One that has its own keeps it, and options that
// name a different one are an InputError.
void settle_text_tokenizer(Checkpoint& checkpoint, const TextTokenizerOptions& options);

// Its image tokenizer, and if it has a transformer, that too with its text tokenizer settled.
Dalle load_models(Checkpoint& checkpoint, const TextTokenizerOptions& options);

enum class PretrainedVae : uint8_t { kOpenAi, kVqgan };

// DALLE-pytorch's default image tokenizers, from ~/.cache/dalle, downloaded if they are not there.
std::filesystem::path pretrained_vae_path(PretrainedVae which);

}  // namespace dalle
