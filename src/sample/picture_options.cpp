#include "sample/picture_options.h"

#include "sample/canvas.h"
#include "text/unicode.h"

namespace dalle {

void PictureOptions::declare(OptionSet& options) {
  options.begin_group("Sampling", Lifetime::kInvocation);
  options.add("negative_text", negative_text,
              "What --cond_scale steers away from, instead of the empty prompt");
  options.add("width", width, {1, kMaxCanvasSide},
              "In pixels. Beyond the trained sizes, a window slides over the picture");
  options.add("height", height, {1, kMaxCanvasSide}, "The same");
  lora.declare(options);
}

void PictureOptions::validate(const SamplingOptions& sampling) const {
  check_prompt(negative_text, "--negative_text");
  if (!negative_text.empty() && !sampling.is_guided()) {
    throw InputError("--negative_text acts through guidance, so it needs a --cond_scale above 1");
  }
}

void check_prompt(std::string_view text, std::string_view name) {
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos) {
    throw InputError(name,
                     " is not UTF-8 text. Save it as UTF-8, or check the terminal's encoding.");
  }
  require_few_marks(text);
}

PngText png_text_of(const std::string& prompt, int64_t seed, const SamplingOptions& sampling,
                    const PictureOptions& picture) {
  PngText text = sampling.values();
  text.insert({{"Software", "dalle-cpp"}, {"prompt", prompt}, {"seed", std::to_string(seed)}});
  if (!picture.negative_text.empty()) {
    text["negative_text"] = picture.negative_text;
  }
  if (!picture.lora.names.empty()) {
    text["lora"] = drop_invalid_utf8(join(picture.lora.names, ","));
    text["lora_strength"] = picture.lora.strength.empty() ? "1" : join(picture.lora.strength, ",");
  }
  return text;
}

}  // namespace dalle
