#include "dalle/train/train_vae.h"

#include "run_trainer.h"

namespace dalle::cli {

int train_vae_command(const Arguments& arguments) {
  return run_trainer(
      {.name = "train_vae",
       .summary = "Trains an image tokenizer, and writes OUTPUT_DIR/vae.safetensors.",
       .example = "train_vae --image_folder photos --output_dir run",
       .config_section = "vae"},
      arguments, train_vae);
}

}  // namespace dalle::cli
