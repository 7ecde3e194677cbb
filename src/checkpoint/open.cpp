#include "checkpoint/open.h"

#include "checkpoint/import/hugging_face.h"
#include "checkpoint/import/torch_file.h"
#include "checkpoint/models.h"
#include "core/hub.h"

namespace dalle {

fs::path resolve_checkpoint_path(const fs::path& path) {
  std::error_code unreadable;  // reported when the file is opened
  if (fs::is_directory(path, unreadable)) {
    return hugging_face_folder(path) ? path : checkpoint_in_folder(path);
  }
  const fs::path ours = fs::path(path).replace_extension(".safetensors");
  const bool stands_in =
      path.extension() == ".pt" && !fs::exists(path, unreadable) && fs::exists(ours, unreadable);
  return stands_in ? ours : path;
}

Checkpoint open_checkpoint(const fs::path& path, const ImportOptions& options) {
  const fs::path local = HubModel::is_address(path.native()) ? download_model(path) : path;
  if (std::optional<Checkpoint> imported = import_by_path(local, options)) {
    if (options.image_size && imported->kind() == CheckpointKind::kVae) {
      set_image_size(*imported, options.size());
    }
    return *std::move(imported);
  }
  const fs::path file = resolve_checkpoint_path(local);
  if (std::error_code unreadable;
      std::ranges::count(file.native(), '/') == 1 && file.is_relative() &&
      !fs::exists(file.parent_path(), unreadable) && !file.native().ends_with(".safetensors") &&
      file.extension() != ".pt") {
    throw InputError(
        "cannot read ", file,
        ": No such file or directory. For a model on the Hugging Face Hub, write hf://",
        file.native());
  }
  const Tensor bytes = map_file(file);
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
    set_image_size(checkpoint, options.size());
  } else if (options.image_size && checkpoint.kind() == CheckpointKind::kDalle) {
    const std::string size = checkpoint.values("image_tokenizer")["image_size"];
    if (size != options.size().text()) {
      throw InputError("--image_size is ", size, " in ", file, " and cannot change. Leave it out.");
    }
  }
  return checkpoint;
}

Checkpoint open_checkpoint(const fs::path& path, CheckpointKind kind,
                           const ImportOptions& options) {
  Checkpoint checkpoint = open_checkpoint(path, options);
  // A pretrained model's image tokenizer comes in no file of its own.
  if (kind == CheckpointKind::kVae && checkpoint.kind() == CheckpointKind::kDalle &&
      !is_dalle_family(checkpoint)) {
    return without_training_state(checkpoint, kind);
  }
  checkpoint.require_kind(kind);
  return checkpoint;
}

void settle_text_tokenizer(Checkpoint& checkpoint, const TextTokenizerOptions& options) {
  if (!checkpoint.has_text("text_tokenizer")) {
    const auto tokenizer = fitting_text_tokenizer(options, text_vocabulary_size(checkpoint),
                                                  may_have_spare_text_tokens(checkpoint));
    checkpoint.put_text("text_tokenizer", tokenizer->serialize());
    return;
  }
  const auto chosen = chosen_text_tokenizer(options);
  if (chosen && chosen->serialize() != checkpoint.text("text_tokenizer")) {
    throw InputError(checkpoint.path(),
                     " holds the text tokenizer that it needs, and the flags name "
                     "another. Leave out --tokenizer, --bpe_path, --hug and --chinese.");
  }
}

Pipeline load_pipeline(Checkpoint& checkpoint, const TextTokenizerOptions& options) {
  if (checkpoint.kind() != CheckpointKind::kDalle) {
    return {.image_tokenizer = load_image_tokenizer(checkpoint)};
  }
  settle_text_tokenizer(checkpoint, options);
  return load_pipeline(checkpoint);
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
