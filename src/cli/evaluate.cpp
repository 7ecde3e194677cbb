#include "dalle/train/evaluate.h"

#include <nlohmann/json.hpp>

#include "parse.h"

namespace dalle::cli {

int evaluate_command(const Arguments& arguments) {
  const auto options = parse<EvaluateOptions>(
      {.name = "dalle evaluate",
       .summary = "Measures an image tokenizer or a transformer, and prints the figures as JSON.",
       .example = "dalle evaluate run/dalle.safetensors --image_text_folder other_photos",
       .positional = {"input"}},
      arguments);
  if (options) {
    nlohmann::ordered_json figures;
    for (const auto& [name, value] : evaluate(*options)) {
      figures[name] = value;
    }
    std::cout << figures.dump(2) << '\n';
  }
  return 0;
}

}  // namespace dalle::cli
