#include "dalle/train/train_dalle.h"

#include "parse.h"

namespace dalle::cli {

int train_dalle_command(const Arguments& arguments) {
  const auto options = parse<TrainDalleOptions>(
      {.name = "train_dalle",
       .summary = "Trains the text-to-image transformer, and writes OUTPUT_DIR/dalle.safetensors.",
       .example =
           "train_dalle --image_text_folder photos --vae_path run/vae.safetensors --output_dir run",
       .config_section = "dalle"},
      arguments);
  return options ? status_after(train_dalle(*options).stop_signal) : 0;
}

}  // namespace dalle::cli
