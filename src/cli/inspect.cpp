#include <iomanip>

#include "checkpoint/models.h"
#include "cli/import_flags.h"
#include "cli/parse.h"
#include "core/json_depth.h"

namespace dalle::cli {
namespace {

void print(std::string_view label, const std::string& text) {
  std::cout << std::left << std::setw(18) << label << text << '\n';
}

void print_settings(const OptionValues& settings) {
  for (const auto& [name, value] : settings) {
    std::cout << "  " << std::left << std::setw(32) << name << value << '\n';
  }
}

std::string describe_weights(const Checkpoint& checkpoint, const std::string& prefix) {
  int64_t count = 0;
  std::set<std::string> types;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (name.starts_with(prefix) && !name.ends_with("rotary_angles")) {
      count += tensor.numel();
      types.insert(safetensors_type_name(tensor.scalar_type()));
    }
  }
  return concat(count, " parameters in ", join({types.begin(), types.end()}, " and "));
}

void print_text_tokenizer(const Checkpoint& checkpoint) {
  const int64_t size = text_vocabulary_size(checkpoint);
  const std::string which =
      checkpoint.has_text("text_tokenizer")
          ? "included, " + nlohmann::json::parse(shallow_json(checkpoint.text("text_tokenizer")))
                               .value("type", "")
          : "needs " + needed_text_tokenizer(size);
  print("Text tokenizer:", concat(size, " tokens; ", which));
}

void print_training(const Checkpoint& checkpoint, const OptionValues& shown) {
  if (!has_training_state(checkpoint)) {
    print("Training:", checkpoint.has_tensor("optimizer.applied_steps")
                           ? "resumable, with Adam's state"
                           : "no optimizer state");
    if (checkpoint.has_text("best")) {
      OptionValues best = checkpoint.values("best");
      print("Best of its run:",
            concat(best["metric"], " ", best["score"], " at step ", best["step"]));
    }
    return;
  }
  OptionValues position = checkpoint.values("position");
  print("Training:",
        concat("at step ", position["step"], ", after ", position["samples_seen"], " samples"));
  OptionValues run = checkpoint.values("run");
  std::erase_if(run, [&](const auto& entry) { return shown.contains(entry.first); });
  print_settings(run);
}

}  // namespace

int inspect_command(const Arguments& arguments) {
  const auto flags =
      parse<ImportFlags>({.name = "dalle inspect",
                          .summary = "Describes a checkpoint, ours or another project's.",
                          .example = "dalle inspect dalle.pt",
                          .positional = {"input"}},
                         arguments);
  if (!flags) {
    return 0;
  }
  const Checkpoint checkpoint = flags->open();
  print("File:", checkpoint.path());
  print("Made by:", checkpoint.has_text("imported_from")
                        ? checkpoint.text("imported_from")
                        : "dalle-cpp, in format " + checkpoint.text("format_version"));
  if (checkpoint.kind() == CheckpointKind::kLora) {
    print("LoRA:", describe_weights(checkpoint, "lora."));
    print_settings(checkpoint.values("lora"));
    print("Base model:", "");
    print_settings(checkpoint.values("lora_base"));
    print_training(checkpoint, checkpoint.values("lora"));
    return 0;
  }
  if (checkpoint.kind() == CheckpointKind::kClip) {
    print("CLIP:", describe_weights(checkpoint, "clip."));
    print_settings(checkpoint.values("clip"));
    print_training(checkpoint, checkpoint.values("clip"));
    return 0;
  }
  const auto tokenizer = load_image_tokenizer(checkpoint);
  const ImageGeometry geometry = tokenizer->geometry();
  print("Image tokenizer:",
        concat(tokenizer->type(), "; ", geometry.size().text(), " pixels to ", geometry.grid.width,
               " x ", geometry.grid.height, " tokens of ", geometry.codebook_size, "; ",
               describe_weights(checkpoint, "image_tokenizer.")));
  OptionValues shown = tokenizer->settings();
  print_settings(shown);
  if (checkpoint.kind() == CheckpointKind::kDalle) {
    print_text_tokenizer(checkpoint);
    if (checkpoint.has_text("text_encoder")) {
      print("Text encoder:", "T5; " + describe_weights(checkpoint, "text_encoder."));
      print_settings(checkpoint.values("text_encoder"));
    }
    print("Transformer:", describe_weights(checkpoint, "transformer."));
    shown = checkpoint.values("transformer");
    print_settings(shown);
    if (shown.contains("aspect_buckets")) {
      const auto grids = bucket_grids(geometry.grid, split(shown.at("aspect_buckets"), ","));
      print("Picture sizes:", describe_sizes(bucket_sizes(geometry, grids)));
    }
  }
  print_training(checkpoint, shown);
  return 0;
}

}  // namespace dalle::cli
