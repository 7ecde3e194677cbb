#pragma once

#include "dalle/checkpoint/checkpoint.h"

namespace dalle {

// What the user knows and a file may not say.
struct ImportOptions {
  // For an image tokenizer on its own. The size wins over the config's resolution.
  std::optional<int64_t> image_size;
  std::filesystem::path vqgan_config;
  // Transformer options, which win over the file's.
  OptionValues transformer;
};

// Converts what torch.save wrote for DALLE-pytorch, taming-transformers, dalle-lightning or
// OpenAI's DALL-E. `bytes` is the content of `path`, beside which the other half of OpenAI's VAE is
// looked for. A transformer comes without its text tokenizer.
Checkpoint import_checkpoint(const std::filesystem::path& path, const torch::Tensor& bytes,
                             const ImportOptions& options);

// The file that stands for a folder: OpenAI's encoder.pkl, or a DeepSpeed run's latest weights.
std::filesystem::path checkpoint_in_folder(const std::filesystem::path& folder);

}  // namespace dalle
