#pragma once

#include "checkpoint/checkpoint.h"
#include "core/filesystem.h"
#include "core/image_size.h"
#include "core/options.h"
#include "models/vae/lpips.h"

namespace dalle {

// What the user knows and a file may not say.
struct ImportOptions {
  // For an image tokenizer on its own. The size wins over the config's resolution.
  std::optional<int64_t> image_size;
  fs::path vqgan_config;
  // Transformer options, which win over the file's.
  OptionValues transformer;
  int64_t image_width = 0;

  ImageSize size() const { return {image_width, image_size.value_or(0)}; }
};

// Converts a model that its path tells apart, such as a Hugging Face folder. Nothing for any other.
std::optional<Checkpoint> import_by_path(const fs::path& path, const ImportOptions& options);

// Converts what torch.save wrote for DALLE-pytorch, taming-transformers, dalle-lightning or
// OpenAI's DALL-E. `bytes` is the content of `path`, beside which the other half of OpenAI's VAE is
// looked for. A transformer comes without its text tokenizer.
Checkpoint import_checkpoint(const fs::path& path, const Tensor& bytes,
                             const ImportOptions& options);

// Whether an imported transformer's vocabulary may be larger than its text tokenizer's.
bool may_have_spare_text_tokens(const Checkpoint& imported);

// The file that stands for a folder: OpenAI's encoder.pkl, or a DeepSpeed run's latest weights.
fs::path checkpoint_in_folder(const fs::path& folder);

// The folder of a CLIP in Hugging Face's layout, if the path is that folder or the weights in it.
std::optional<fs::path> hugging_face_clip_folder(const fs::path& path);

// From config.json, and model.safetensors or pytorch_model.bin. Its tokenizer is CLIP's BPE.
Checkpoint import_clip(const fs::path& folder);

void declare_lpips_path(OptionSet& options, fs::path& folder);

// `folder` holds VGG-16's weights, under torchvision's names, and may hold the lpips package's
// vgg.pth, which otherwise is the installed one. Without a folder, VGG-16 is downloaded once.
Lpips load_lpips(const fs::path& folder, torch::Device device);

}  // namespace dalle
