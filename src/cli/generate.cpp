#include "dalle/sample/generate.h"

#include "parse.h"

namespace dalle::cli {

int generate_command(const Arguments& arguments) {
  const auto options = parse<GenerateOptions>(
      {.name = "generate",
       .summary = "Samples pictures, and writes them to one folder for each prompt.",
       .example = "generate --dalle_path run/dalle.safetensors --text 'a red barn|a blue door'",
       .config_section = "generate"},
      arguments);
  if (options) {
    generate(*options);
  }
  return 0;
}

}  // namespace dalle::cli
