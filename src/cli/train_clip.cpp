#include "dalle/train/train_clip.h"

#include "parse.h"

namespace dalle::cli {

int train_clip_command(const Arguments& arguments) {
  const auto options = parse<TrainClipOptions>(
      {.name = "dalle train_clip",
       .summary = "Trains a CLIP for generate --clip, and writes OUTPUT_DIR/clip.safetensors.",
       .example = "dalle train_clip --image_text_folder photos --output_dir run",
       .config_section = "clip"},
      arguments);
  return options ? status_after(train_clip(*options).stop_signal) : 0;
}

}  // namespace dalle::cli
