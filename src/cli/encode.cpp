#include "checkpoint/models.h"
#include "checkpoint/open.h"
#include "cli/data_flags.h"
#include "cli/parse.h"
#include "core/log.h"
#include "data/source_options.h"
#include "logs/run_log.h"
#include "ops/kernel_choice.h"
#include "train/evaluation/tokenizer_score.h"

namespace dalle::cli {
namespace {

struct EncodeOptions {
  DataFlags data;
  fs::path vae_path;
  ImportOptions import_options;
  fs::path output = "token_cache";
  std::vector<std::string> aspect_buckets;
  int64_t crops = 1;
  bool random_flip = false;
  int64_t batch_size = 16;
  RuntimeOptions runtime{.precision = Precision::kFloat32};

  void declare(OptionSet& options) {
    data.declare(options);
    options.begin_group("Encoding", Lifetime::kInvocation);
    options.add("vae_path", vae_path,
                "The image tokenizer, or a transformer that holds it (required)");
    options.add("vqgan_config_path", import_options.vqgan_config,
                "A VQGAN's YAML, for the picture size");
    declare_image_size(options, import_options.image_size, import_options.image_width,
                       "Run the image tokenizer at this size");
    declare_aspect_buckets(options, aspect_buckets);
    options.add("output", output, "The cache's folder; an unfinished cache there is continued");
    options.add("crops", crops, {1, 1024}, "Crops of each picture: the centre, then random ones");
    options.add("random_flip", random_flip, "Keep each crop's mirror image too");
    options.add("batch_size", batch_size, {1, 65536}, "Pictures encoded at a time");
    const OptionSet all_runtime = declared(runtime);
    options.begin_group("Runtime", Lifetime::kInvocation);
    for (const Option& option : all_runtime.options()) {
      if (!option.name.ends_with("precision")) {
        options.add(option);
      }
    }
  }
};

}  // namespace

int encode_command(const Arguments& arguments) {
  const auto options = parse<EncodeOptions>(
      {.name = "dalle encode",
       .summary = "Writes a token cache, which train_dalle takes as its --image_text_folder.",
       .example =
           "dalle encode --image_text_folder photos --vae_path run/vae.safetensors --output cache",
       .config_section = "dalle",
       .unused_config_keys = DataFlags::train_dalle_keys()},
      arguments);
  if (!options) {
    return 0;
  }
  if (options->vae_path.empty()) {
    throw InputError("--vae_path is required: the image tokenizer to encode with");
  }
  const Checkpoint checkpoint = open_checkpoint(options->vae_path, options->import_options);
  const auto tokenizer = load_image_tokenizer(checkpoint);
  const Fit fit = options->data.source.fit.value_or(fit_of(checkpoint));
  std::vector<std::string> buckets = options->aspect_buckets;
  if (buckets.empty() && checkpoint.has_text("transformer")) {
    buckets = split(checkpoint.values("transformer")["aspect_buckets"], ",");
  }
  require_writable_folder(options->output);
  SkipLog skips(
      {.file = options->output / kSkippedName, .max_share = options->data.source.max_skipped});
  const DataSplit data = options->data.open(skips);
  if (data.cache) {
    throw InputError(options->data.image_text_folder, " is a token cache already");
  }
  const Runtime runtime = start_runtime_and_kernels(options->runtime);
  tokenizer->to(runtime.device);
  warn_if_tokenizer_is_poor(*tokenizer, *data.training, fit, runtime.device);
  encode_token_cache(*data.training, *tokenizer,
                     {.folder = options->output,
                      .loading = {.seed = static_cast<uint64_t>(options->runtime.seed),
                                  .min_crop_area = options->data.random_resize_crop_lower_ratio,
                                  .crops = options->crops,
                                  .batch_size = options->batch_size,
                                  .workers = options->data.num_workers,
                                  .population = data.population,
                                  .fit = fit,
                                  .random_flip = options->random_flip},
                      .device = runtime.device,
                      .aspect_buckets = buckets},
                     skips);
  skips.report();
  log::info(concat(options->output, " holds ", TokenCache(options->output).size(), " samples",
                   skips.count() > 0 ? ". The same command tries the skipped ones again." : ""));
  return 0;
}

}  // namespace dalle::cli
