#pragma once

#include "dalle/checkpoint/checkpoint.h"

namespace dalle {

// The folder of a CLIP in Hugging Face's layout, if the path is that folder or the weights in it.
std::optional<std::filesystem::path> hugging_face_clip_folder(const std::filesystem::path& path);

// From config.json, and model.safetensors or pytorch_model.bin. Its tokenizer is CLIP's BPE.
Checkpoint import_clip(const std::filesystem::path& folder);

}  // namespace dalle
