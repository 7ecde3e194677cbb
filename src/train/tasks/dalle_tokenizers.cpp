#include "train/tasks/dalle_tokenizers.h"

#include <iomanip>

#include "checkpoint/models.h"
#include "checkpoint/open.h"
#include "checkpoint/text_encoder.h"
#include "core/log.h"
#include "data/source_options.h"
#include "models/vae/openai_vae.h"
#include "models/vae/vqgan.h"
#include "train/evaluation/tokenizer_score.h"
#include "train/evaluation/transformer_score.h"

namespace dalle {
namespace {

const char* default_tokenizer_name(const TrainDalleOptions& options) {
  return options.taming ? "the pretrained VQGAN of 1024 codes" : "OpenAI's VAE";
}

fs::path image_tokenizer_path(const TrainDalleOptions& options) {
  if (!options.vae_path.empty() && !options.vqgan_model_path.empty()) {
    throw InputError("--vae_path and --vqgan_model_path both name the image tokenizer. Keep one.");
  }
  if (!options.vae_path.empty() && options.taming) {
    log::info("--taming is not used: --vae_path names the image tokenizer");
  }
  if (!options.vae_path.empty() || !options.vqgan_model_path.empty()) {
    return options.vae_path.empty() ? options.vqgan_model_path : options.vae_path;
  }
  log::info(concat("With no --vae_path, the image tokenizer is ", default_tokenizer_name(options)));
  return pretrained_vae_path(options.taming ? PretrainedVae::kVqgan : PretrainedVae::kOpenAi);
}

// The network of the default tokenizer, for a plan that must not wait for a download.
std::shared_ptr<ImageTokenizer> untrained_default_tokenizer(const TrainDalleOptions& options) {
  constexpr int64_t kPublishedSize = 256;
  const int64_t height = options.image_size.value_or(kPublishedSize);
  if (options.taming) {
    return std::make_shared<Vqgan>(VqganOptions{.image_size = height,
                                                .quantiser = {.num_tokens = 1024, .emb_dim = 256},
                                                .shape = {.attn_levels = {4}},
                                                .image_width = options.image_width});
  }
  return std::make_shared<OpenAiVae>(
      OpenAiVaeOptions{.image_size = height, .image_width = options.image_width});
}

void warn_if_another_tokenizer(const TrainDalleOptions& options, const ImageTokenizer& own) {
  const fs::path& path = options.vae_path.empty() ? options.vqgan_model_path : options.vae_path;
  if (path.empty()) {
    if (options.taming) {
      log::info("--taming is not used: the checkpoint has its own image tokenizer");
    }
    return;
  }
  std::string difference = "differs from it";
  try {
    const auto given =
        load_image_tokenizer(open_checkpoint(path, {.image_size = own.geometry().image_size,
                                                    .vqgan_config = options.vqgan_config_path,
                                                    .image_width = own.geometry().image_width}));
    if (image_tokenizer_fingerprint(*given) == image_tokenizer_fingerprint(own)) {
      return;
    }
  } catch (const InputError&) {
    difference = "cannot be compared with it";
  }
  log::warn(concat(options.vae_path.empty() ? "--vqgan_model_path" : "--vae_path",
                   " is ignored: the checkpoint has its own image tokenizer, and ", path, " ",
                   difference, ". Another tokenizer needs a new transformer."));
}

void warn_of_what_the_cache_lacks(const TrainDalleOptions& options, const CacheRecipe& recipe) {
  const auto warn_if = [](bool lacks, const char* flag, const char* more) {
    if (lacks) {
      log::warn(
          concat(flag, " has no effect on this token cache. Give it to 'dalle encode'", more));
    }
  };
  warn_if(options.random_flip && !recipe.random_flip, "--random_flip", ".");
  warn_if(options.given.contains("random_resize_crop_lower_ratio") &&
              options.random_resize_crop_lower_ratio < 1 && recipe.min_crop_area == 1,
          "--random_resize_crop_lower_ratio", ", with --crops.");
  warn_if(options.given.contains("fit") && options.training.source.fit != recipe.fit, "--fit", ".");
}

// On the first few pictures.
void report_changed_tokens(const Pipeline& model, TrainingData& data, EncodingPrecision precision) {
  constexpr int64_t kPictures = 64;
  if (data.holds_tokens()) {
    log::info("--vae_precision is not used: the tokens come from a cache, which is made in fp32");
    return;
  }
  Loader batches = data.mixed_batches(loader_settings_for(model));
  double changed = 0;
  int64_t pictures = 0;
  for (std::optional<Batch> batch; pictures < std::min(kPictures, data.training().size()) &&
                                   (batch = batches.next()) &&
                                   batch->parts()[0].images.defined();) {
    for (const Batch& part : batch->parts()) {
      const Tensor differs =
          image_tokens_of(part, model, precision) != image_tokens_of(part, model);
      changed += differs.flatten(1).to(torch::kFloat).mean(1).sum().item<double>();
    }
    pictures += batch->size();
  }
  log::info(concat("--vae_precision changes ", std::setprecision(3),
                   100 * changed / static_cast<double>(std::max<int64_t>(pictures, 1)),
                   "% of the tokens of ", pictures, " pictures"));
}

}  // namespace

Dalle load_new_tokenizers(TrainDalleOptions& options) {
  Dalle model{.text_tokenizer = chosen_text_tokenizer(options.captions.text_tokenizer)};
  if (!options.text_encoder.empty()) {
    if (model.text_tokenizer) {
      throw InputError(
          "--text_encoder has its own tokenizer. Leave out --tokenizer, --bpe_path, --hug and "
          "--chinese.");
    }
    const Checkpoint t5 = import_text_encoder(options.text_encoder);
    model.text_tokenizer = stored_text_tokenizer(t5);
    options.model.text_encoder = load_text_encoder(t5);
  }
  if (options.training.scaling.dry_run && options.vae_path.empty() &&
      options.vqgan_model_path.empty() && !is_token_cache(options.image_text_folder)) {
    log::info(concat("With no --vae_path, the plan is for ", default_tokenizer_name(options)));
    model.image_tokenizer = untrained_default_tokenizer(options);
    return model;
  }
  const Checkpoint checkpoint = open_checkpoint(image_tokenizer_path(options), CheckpointKind::kVae,
                                                {.image_size = options.image_size,
                                                 .vqgan_config = options.vqgan_config_path,
                                                 .image_width = options.image_width});
  model.image_tokenizer = load_image_tokenizer(checkpoint);
  if (std::optional<Fit>& fit = options.training.source.fit;
      !fit && fit_of(checkpoint) == Fit::kPad) {
    log::info("Padding the pictures, as for the image tokenizer; --fit crop does not");
    fit = Fit::kPad;
  }
  return model;
}

Dalle load_resumed_tokenizers(TrainDalleOptions& options, Checkpoint& resumed) {
  options.model.text_encoder = load_text_encoder(resumed);
  if (!options.text_encoder.empty() && options.model.text_encoder) {
    log::info("--text_encoder is not read: the checkpoint has its own");
  } else if (!options.text_encoder.empty()) {
    log::warn(
        "--text_encoder is ignored: the checkpoint has none, and only a new model can get one");
  }
  settle_text_tokenizer(resumed, options.captions.text_tokenizer);
  Dalle model = load_tokenizers(resumed);
  if (const ImageSize size = model.image_tokenizer->geometry().size();
      options.image_size && ImageSize(options.image_width, *options.image_size) != size) {
    const bool can_resize =
        is_dalle_family(resumed) && !model.image_tokenizer->geometry().has_two_scales();
    throw InputError(
        "--image_size is ", size.text(), " in ", resumed.path(), " and cannot change. Leave it out",
        can_resize ? ", or start a new run of the whole model, with --init_from and no --lora_rank."
                   : ".");
  }
  warn_if_another_tokenizer(options, *model.image_tokenizer);
  return model;
}

void fit_tokenizers(Dalle& model, const TrainingData& data, const TrainDalleOptions& options) {
  data.require_tokens_of(*model.image_tokenizer, options.model.aspect_buckets);
  model.text_tokenizer = read_captions(data.training(), options.captions, model.text_tokenizer,
                                       options.model.text_seq_len);
  if (options.bpe_dropout > 0 &&
      dynamic_cast<const DropoutTokenizer*>(model.text_tokenizer.get()) == nullptr) {
    throw InputError("--bpe_dropout needs the learned text tokenizer or CLIP's");
  }
}

void prepare_image_tokens(const Pipeline& model, TrainingData& data,
                          const TrainDalleOptions& options,
                          const std::optional<Checkpoint>& resumed) {
  const torch::Device device = model.transformer->device();
  if (!options.model.aspect_buckets.empty()) {
    log::info(concat("Aspect buckets: ", describe_sizes(model.image_sizes()), " pixels"));
  }
  if (!data.holds_tokens() && !(resumed && has_training_state(*resumed))) {
    warn_if_tokenizer_is_poor(*model.image_tokenizer, data.training(), data.fit(), device);
  }
  if (const TokenCache* cache = data.token_cache()) {
    warn_of_what_the_cache_lacks(options, cache->recipe());
  }
  if (options.random_resize_crop_lower_ratio == 1 && !options.no_token_cache) {
    // A run of the first release must not gain the formats that only later ones read.
    if (resumed && options.training.source.layout == Layout::kPlain) {
      data.keep_cache_as_it_is();
    }
    data.cache_tokens(*model.image_tokenizer, device, options.model.aspect_buckets,
                      options.random_flip);
  }
  if (options.vae_precision != EncodingPrecision::kFloat32) {
    report_changed_tokens(model, data, options.vae_precision);
  }
}

}  // namespace dalle
