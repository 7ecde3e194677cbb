#include "sample/generate.h"

#include "checkpoint/models.h"
#include "checkpoint/open.h"
#include "core/files.h"
#include "core/log.h"
#include "data/pixels.h"
#include "ops/kernel_choice.h"
#include "runtime/autocast.h"
#include "runtime/memory.h"
#include "sample/caption_completion.h"
#include "sample/output_folder.h"
#include "sample/picture_writer.h"
#include "sample/prompts.h"
#include "sample/sampling_model.h"

namespace dalle {
namespace {

Image read_flag_image(std::string_view flag, const fs::path& path) {
  try {
    return read_image(path);
  } catch (const InputError& error) {
    throw InputError(flag, " ", path, ": ", error.what());
  }
}

// Nothing for a whole new picture of the trained size.
std::optional<Canvas> make_canvas(const Pipeline& model, const GenerateOptions& options) {
  const ImageGeometry geometry = model.image_tokenizer->geometry();
  Canvas::Request request{.width = options.picture.width, .height = options.picture.height};
  if (!options.init_image.empty()) {
    request.picture = read_flag_image("--init_image", options.init_image);
  } else if (!options.mask.empty()) {
    throw InputError("--mask says where to redraw --init_image, which is not given");
  } else if (request.is_plain(geometry)) {
    return std::nullopt;
  }
  if (!options.prime_image.empty()) {
    throw InputError(
        "--prime_image goes with neither --init_image nor another size. Use --init_image, with a "
        "--mask that is white below the rows to keep.");
  }
  if (!options.mask.empty()) {
    const Image mask = read_flag_image("--mask", options.mask);
    request.mask = Mask::where_white(mask);
    if (Mask::where_transparent(mask).any()) {
      log::warn(
          "--mask keeps its transparent pixels and redraws its white ones, unlike OpenAI's masks");
    }
  }
  return Canvas(geometry, model.transformer->grids(), std::move(request));
}

// The first tokens of --prime_image, or null without one.
std::shared_ptr<const TokenGrid> encode_primer(const SamplingModel& model,
                                               const GenerateOptions& options) {
  if (options.prime_image.empty()) {
    return nullptr;
  }
  ImageTokenizer& tokenizer = *model.pipeline.image_tokenizer;
  const ImageGeometry geometry = tokenizer.geometry();
  // OpenAI kept 14 of 32 rows.
  const int64_t count = options.num_init_img_tokens.value_or(geometry.grid.cells() * 14 / 32);
  if (count >= geometry.grid.cells()) {
    throw InputError("--num_init_img_tokens ", count, " leaves none of the ", geometry.grid.cells(),
                     " tokens to draw");
  }
  const Image image = fit_to_size(
      with_channels(read_flag_image("--prime_image", options.prime_image), geometry.channels),
      model.fit, {}, geometry.size());
  std::vector<int64_t> tokens =
      to_vector(tokenizer.encode(to_pixels(image, model.pipeline.transformer->device())));
  std::fill(tokens.begin() + count, tokens.end(), kUnknownToken);
  return std::make_shared<TokenGrid>(TokenGrid{.grid = geometry.grid, .tokens = std::move(tokens)});
}

// Null without --clip.
std::shared_ptr<Clip> load_reranker(const GenerateOptions& options) {
  if (options.keep && options.clip.empty()) {
    throw InputError("--keep needs --clip, which decides what to keep");
  }
  if (options.keep && *options.keep > options.num_images) {
    throw InputError("--keep ", *options.keep, " is more than --num_images ", options.num_images);
  }
  return options.clip.empty() ? nullptr : load_clip(open_checkpoint(options.clip));
}

// Each once, and finished by the model if that is asked for.
void settle_prompts(std::vector<std::string>& prompts, const SamplingModel& model,
                    const GenerateOptions& options) {
  for (std::string& prompt : prompts) {
    if (options.gentxt) {
      prompt = complete_caption(model.pipeline, prompt, options.sampling, options.runtime.seed);
      log::info(concat("Prompt: ", prompt));
    }
  }
  std::set<std::string> seen;
  std::erase_if(prompts, [&](const std::string& prompt) { return !seen.insert(prompt).second; });
  for (const std::string& prompt : prompts) {
    model.warn_of(prompt);
  }
  model.warn_of(options.picture.negative_text);
}

// Editing a picture with the prompt that drew it would write over it.
void protect_given_picture(const std::vector<std::string>& prompts,
                           const GenerateOptions& options) {
  const fs::path& picture = options.init_image;
  if (picture.extension() != ".png" ||
      picture.stem().native().find_first_not_of("0123456789") != std::string::npos) {
    return;
  }
  for (const std::string& prompt : prompts) {
    if (std::error_code absent; fs::equivalent(fs::absolute(picture).parent_path(),
                                               options.outputs_dir / prompt_slug(prompt), absent)) {
      throw InputError("the new pictures would replace ", picture,
                       " or those beside it. Choose another --output_dir.");
    }
  }
}

}  // namespace

void GenerateOptions::declare(OptionSet& options) {
  options.begin_group("Input and output", Lifetime::kInvocation);
  options.add(
      "dalle_path", dalle_path,
      "A checkpoint, ours or another project's, or Janus-Pro's folder or hf:// address (required)");
  options.add_prompts("text", text, "The prompt, or several separated by |");
  options.add_alias("prompt", "text");
  options.add("prompts", prompts, "A file with one prompt a line, or - for standard input");
  options.add("num_images", num_images, {1, 10'000'000}, "Pictures for each prompt");
  options.add("batch_size", batch_size, {1, 65536}, "Pictures sampled at a time, of any prompts");
  options.add("outputs_dir", outputs_dir, "Output folder, with a subfolder for each prompt");
  options.add_alias("output_dir", "outputs_dir");
  options.add("json", json,
              "Print a line of JSON for each picture: its path, prompt, seed and index");
  options.add("gentxt", gentxt,
              "Let the model finish each prompt first; --text may then be left out");
  options.begin_group("Editing", Lifetime::kInvocation);
  options.add("init_image", init_image,
              "A picture to redraw in part, or to extend with --width and --height");
  options.add("mask", mask, "White where it is to be redrawn; all other pixels stay as they are");
  options.add("prime_image", prime_image, "Image prompt: each result starts with its top rows");
  options.add("num_init_img_tokens", num_init_img_tokens, {1, Transformer::kMaxPositions},
              "How many of its tokens to keep (default: the top 14/32 of the picture)");
  options.begin_group("Reranking", Lifetime::kInvocation);
  options.add("clip", clip,
              "Rerank the pictures with this CLIP, ours or a folder in Hugging Face's layout");
  options.add("keep", keep, {1, 10'000'000}, "Write only this many of the best");
  text_tokenizer.declare(options);
  sampling.declare(options);
  picture.declare(options);
  runtime.declare(options);
  declare_attention_option(options, attention);
  declare_weights_option(options, weights);
}

std::vector<fs::path> generate(GenerateOptions options) {
  declared(options).validate();
  options.sampling.validate();
  if (options.num_init_img_tokens && options.prime_image.empty()) {
    throw InputError("--num_init_img_tokens counts tokens of --prime_image, which is not given");
  }
  std::vector<std::string> prompts = read_prompts(options.text, options.prompts);
  if (prompts.empty() && !options.gentxt && !options.dalle_path.empty()) {
    throw InputError(
        "--text is required: one prompt, or several separated by |. Or give --prompts FILE.");
  }
  prompts.resize(std::max<size_t>(prompts.size(), 1));
  const std::shared_ptr<Clip> clip = load_reranker(options);
  const std::vector<double> lora_strengths = options.picture.lora.strengths();
  const SamplingModel model(options.dalle_path, options.text_tokenizer);
  attach_loras(*model.pipeline.transformer, options.picture.lora.names);
  options.sampling.inherit(model.defaults, options.given);
  options.picture.validate(options.sampling);
  model.warn_of(options.sampling);
  const ImageGeometry geometry = model.pipeline.image_tokenizer->geometry();
  const std::optional<Canvas> canvas = make_canvas(model.pipeline, options);
  const int64_t kept = options.keep.value_or(options.num_images);
  const double area = canvas ? 1.0 * canvas->width() * canvas->height()
                             : static_cast<double>(geometry.size().pixels());
  require_memory(clip ? static_cast<double>(kept) * area * geometry.channels : 0,
                 concat("ranking ", kept, " pictures"), "Keep fewer, with --keep.");

  const Runtime runtime = start_runtime_and_kernels(options.runtime);
  const auto generator = model.make_generator(runtime, options.attention, options.weights);
  require_writable_folder(options.outputs_dir);
  if (clip) {
    clip->to(runtime.device);
  }
  const AutocastScope precision(runtime.device, runtime.compute_type);
  settle_prompts(prompts, model, options);
  protect_given_picture(prompts, options);
  const int64_t count = options.num_images * std::ssize(prompts);
  generator->reserve({.pictures = std::min(options.batch_size, count),
                      .prompts = std::ssize(prompts),
                      .is_guided = options.sampling.is_guided()});
  const auto start = canvas ? generator->start_of(*canvas) : encode_primer(model, options);
  const auto request_of = [&](int64_t index) {
    return PictureRequest{.prompt = prompts[index / options.num_images],
                          .negative_prompt = options.picture.negative_text,
                          .sampling = options.sampling,
                          .noise = sampling_noise(options.runtime.seed, index % options.num_images),
                          .start = start,
                          .lora_strengths = lora_strengths};
  };
  PictureWriter output(options, prompts, clip.get());
  generator->draw(count, request_of, [&](const Tensor& pixels) {
    std::vector<Image> images = to_images(pixels);
    if (canvas) {
      std::ranges::transform(images, images.begin(), std::bind_front(&Canvas::finish, &*canvas));
    }
    output.add(images);
  });
  std::vector<fs::path> folders = output.finish();
  log::info(concat("Wrote ", kept * std::ssize(prompts), " pictures under ", options.outputs_dir,
                   ", in ", generator->passes(), " passes"));
  return folders;
}

}  // namespace dalle
