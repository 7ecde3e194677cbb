#include "dalle/train/train_clip.h"

#include "run_trainer.h"

namespace dalle::cli {

int train_clip_command(const Arguments& arguments) {
  return run_trainer(
      {.name = "dalle train_clip",
       .summary = "Trains a CLIP for generate --clip, and writes OUTPUT_DIR/clip.safetensors.",
       .example = "dalle train_clip --image_text_folder photos --output_dir run",
       .config_section = "clip"},
      arguments, train_clip);
}

}  // namespace dalle::cli
