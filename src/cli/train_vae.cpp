#include "dalle/train/train_vae.h"

#include "parse.h"

namespace dalle::cli {

int train_vae_command(const Arguments& arguments) {
  const auto options = parse<TrainVaeOptions>(
      {.name = "train_vae",
       .summary = "Trains an image tokenizer, and writes OUTPUT_DIR/vae.safetensors.",
       .example = "train_vae --image_folder photos --output_dir run",
       .config_section = "vae"},
      arguments);
  return options ? status_after(train_vae(*options).stop_signal) : 0;
}

}  // namespace dalle::cli
