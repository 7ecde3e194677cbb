#include "dalle/checkpoint/open.h"

#include "dalle/checkpoint/import/clip.h"
#include "dalle/checkpoint/import/torch_file.h"
#include "dalle/checkpoint/models.h"
#include "dalle/core/download.h"

namespace dalle {

namespace fs = std::filesystem;

fs::path resolve_checkpoint_path(const fs::path& path) {
  std::error_code unreadable;  // reported when the file is opened
  if (fs::is_directory(path, unreadable)) {
    return checkpoint_in_folder(path);
  }
  const fs::path ours = fs::path(path).replace_extension(".safetensors");
  const bool stands_in =
      path.extension() == ".pt" && !fs::exists(path, unreadable) && fs::exists(ours, unreadable);
  return stands_in ? ours : path;
}

Checkpoint open_checkpoint(const fs::path& path, const ImportOptions& options) {
  if (const std::optional<fs::path> folder = hugging_face_clip_folder(path)) {
    return import_clip(*folder);
  }
  const fs::path file = resolve_checkpoint_path(path);
  const torch::Tensor bytes = map_file(file);
  const bool foreign = TorchFile::recognises(raw_bytes(bytes));
  Checkpoint checkpoint =
      foreign ? import_checkpoint(file, bytes, options) : Checkpoint::read(file);
  if (!foreign && !(options.transformer.empty() && options.vqgan_config.empty())) {
    throw InputError(
        file, " has all its settings. Leave out --",
        options.transformer.empty() ? "vqgan_config_path" : options.transformer.begin()->first,
        ".");
  }
  if (options.image_size && checkpoint.kind() == CheckpointKind::kVae) {
    set_image_size(checkpoint, *options.image_size);
  } else if (options.image_size && checkpoint.kind() == CheckpointKind::kDalle) {
    const std::string size = checkpoint.values("image_tokenizer")["image_size"];
    if (size != std::to_string(*options.image_size)) {
      throw InputError("--image_size is ", size, " in ", file, " and cannot change. Leave it out.");
    }
  }
  return checkpoint;
}

Checkpoint open_checkpoint(const fs::path& path, CheckpointKind kind,
                           const ImportOptions& options) {
  Checkpoint checkpoint = open_checkpoint(path, options);
  checkpoint.require_kind(kind);
  return checkpoint;
}

void settle_text_tokenizer(Checkpoint& checkpoint, const TextTokenizerOptions& options) {
  if (!checkpoint.has_text("text_tokenizer")) {
    // dalle-lightning's size is a flag of its own, and DALLE-pytorch's class has the same default.
    constexpr int64_t kDefaultSize = 10000;
    const int64_t size = text_vocabulary_size(checkpoint);
    const bool size_is_free =
        size == kDefaultSize || (checkpoint.has_text("imported_from") &&
                                 checkpoint.text("imported_from").starts_with("dalle-lightning"));
    checkpoint.put_text("text_tokenizer",
                        fitting_text_tokenizer(options, size, size_is_free)->serialize());
    return;
  }
  const auto chosen = chosen_text_tokenizer(options);
  if (chosen && chosen->serialize() != checkpoint.text("text_tokenizer")) {
    throw InputError(checkpoint.path(),
                     " holds the text tokenizer that it needs, and the flags name "
                     "another. Leave out --tokenizer, --bpe_path, --hug and --chinese.");
  }
}

Dalle load_models(Checkpoint& checkpoint, const TextTokenizerOptions& options) {
  if (checkpoint.kind() != CheckpointKind::kDalle) {
    return {.image_tokenizer = load_image_tokenizer(checkpoint)};
  }
  settle_text_tokenizer(checkpoint, options);
  return load_dalle(checkpoint);
}

fs::path pretrained_vae_path(PretrainedVae which) {
  if (which == PretrainedVae::kVqgan) {
    return cached_download(
        {.name = "vqgan.1024.model.ckpt",
         .url = "https://heibox.uni-heidelberg.de/f/140747ba53464f49b476/?dl=1"});
  }
  cached_download({.name = "decoder.pkl", .url = "https://cdn.openai.com/dall-e/decoder.pkl"});
  return cached_download(
      {.name = "encoder.pkl", .url = "https://cdn.openai.com/dall-e/encoder.pkl"});
}

}  // namespace dalle
