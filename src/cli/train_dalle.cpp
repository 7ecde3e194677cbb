#include "dalle/train/train_dalle.h"

#include "run_trainer.h"

namespace dalle::cli {

int train_dalle_command(const Arguments& arguments) {
  return run_trainer(
      {.name = "train_dalle",
       .summary = "Trains the text-to-image transformer, and writes OUTPUT_DIR/dalle.safetensors.",
       .example =
           "train_dalle --image_text_folder photos --vae_path run/vae.safetensors --output_dir run",
       .config_section = "dalle"},
      arguments, train_dalle);
}

}  // namespace dalle::cli
