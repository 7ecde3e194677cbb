#include "dalle/train/train_dalle.h"

#include "dalle/checkpoint/models.h"
#include "dalle/checkpoint/open.h"
#include "dalle/core/log.h"
#include "dalle/train/flops_profile.h"
#include "dalle_task.h"

namespace dalle {
namespace {

std::filesystem::path image_tokenizer_path(const TrainDalleOptions& options) {
  if (!options.vae_path.empty() && !options.vqgan_model_path.empty()) {
    throw InputError("--vae_path and --vqgan_model_path both name the image tokenizer. Keep one.");
  }
  if (!options.vae_path.empty() && options.taming) {
    log::info("--taming is not used: --vae_path names the image tokenizer");
  }
  if (!options.vae_path.empty() || !options.vqgan_model_path.empty()) {
    return options.vae_path.empty() ? options.vqgan_model_path : options.vae_path;
  }
  log::info(concat("With no --vae_path, the image tokenizer is ",
                   options.taming ? "the pretrained VQGAN of 1024 codes" : "OpenAI's VAE"));
  return pretrained_vae_path(options.taming ? PretrainedVae::kVqgan : PretrainedVae::kOpenAi);
}

// The tokenizers, of which the text's is null if it is to be learned.
Dalle load_new_models(const TrainDalleOptions& options) {
  return {.text_tokenizer = chosen_text_tokenizer(options.captions.text_tokenizer),
          .image_tokenizer = load_image_tokenizer(open_checkpoint(
              image_tokenizer_path(options), CheckpointKind::kVae,
              {.image_size = options.image_size, .vqgan_config = options.vqgan_config_path}))};
}

Dalle load_resumed_models(const TrainDalleOptions& options, Checkpoint& resumed) {
  if (!options.vae_path.empty() || !options.vqgan_model_path.empty() || options.taming) {
    log::info("A run that goes on keeps the image tokenizer in its checkpoint, and reads no other");
  }
  settle_text_tokenizer(resumed, options.captions.text_tokenizer);
  Dalle model = load_dalle(resumed, options.model);
  if (const int size = model.image_tokenizer->geometry().image_size;
      options.image_size.value_or(size) != size) {
    throw InputError("--image_size is ", size, " in ", resumed.path(),
                     " and cannot change. Leave it out.");
  }
  return model;
}

}  // namespace

void TrainDalleOptions::declare(OptionSet& options) {
  options.begin_group("Data", Lifetime::kInvocation);
  options.add("image_text_folder", image_text_folder,
              "NAME.jpg beside NAME.txt at any depth, shards, or a token cache (required)");
  options.begin_group("Starting point", Lifetime::kInvocation);
  options.add("vae_path", vae_path,
              "The image tokenizer, ours or another project's (default: OpenAI's, downloaded)");
  options.add("dalle_path", dalle_path,
              "A checkpoint from train_dalle, DALLE-pytorch or dalle-lightning, to train further");
  options.add("taming", taming, "Default to taming-transformers' pretrained VQGAN instead");
  options.add("vqgan_model_path", vqgan_model_path, "A VQGAN's .ckpt, as the image tokenizer");
  options.add("vqgan_config_path", vqgan_config_path,
              "Its YAML, for the pictures' side (default: 256)");
  options.add("image_size", image_size, {2, 4096},
              "Run the image tokenizer at this side instead of its own");
  captions.declare(options);
  declare_crop_option(options, random_resize_crop_lower_ratio);
  options.add("no_token_cache", no_token_cache,
              "Without random crops, encode pictures at every step instead of once");
  options.add("null_cond_prob", null_cond_prob, {0, 1},
              "How often a caption is dropped, which --cond_scale needs");
  options.add("bpe_dropout", bpe_dropout, {0, 0.99},
              "How often the text tokenizer passes over a merge, so that words come in pieces");
  model.declare(options);
  training.declare(options);
  options.begin_group("Output", Lifetime::kInvocation);
  options.add("dalle_output_file_name", dalle_output_file_name,
              "The checkpoint's name, without .safetensors");
  options.add("flops_profiler", flops_profiler,
              "Count and time a batch's arithmetic, and exit without training");
  runtime.declare(options);
  declare_attention_option(options, attention);
}

TrainResult train_dalle(TrainDalleOptions options) {
  declared(options).validate();
  if (options.image_text_folder.empty() && !options.training.synthetic_data) {
    throw InputError(
        "--image_text_folder is required: the folder of pictures and captions to learn from");
  }
  const RunFolder folder(options.training.output_dir, CheckpointKind::kDalle,
                         options.dalle_output_file_name);
  std::optional<Checkpoint> resumed = folder.starting_point(options.training, options.dalle_path);
  if (resumed) {
    inherit_options(options, *resumed);
  }
  const auto seed = static_cast<uint64_t>(options.runtime.seed);
  const Runtime runtime = start_runtime(options.runtime);
  TrainingData data({.path = options.image_text_folder, .captioned = true, .seed = seed},
                    options.training, folder);
  options.training.require_whole_batch(data.training().size());

  Dalle model = resumed ? load_resumed_models(options, *resumed) : load_new_models(options);
  data.require_tokens_of(*model.image_tokenizer);
  model.text_tokenizer = read_captions(data.training(), options.captions, model.text_tokenizer,
                                       options.model.text_seq_len);
  if (options.bpe_dropout > 0 &&
      dynamic_cast<const DropoutTokenizer*>(model.text_tokenizer.get()) == nullptr) {
    throw InputError("--bpe_dropout needs the learned text tokenizer or CLIP's");
  }
  if (!resumed) {
    model.transformer = make_transformer(options.model, model.token_space(), seed);
  }
  model.to(runtime.device);
  model.transformer->set_attention(
      choose_attention(options.attention, runtime, static_cast<int>(options.model.dim_head)));
  if (options.flops_profiler) {
    profile_flops(*model.transformer, runtime, options.training.batch_size);
    return {};
  }
  if (options.random_resize_crop_lower_ratio == 1 && !options.no_token_cache) {
    data.cache_tokens(*model.image_tokenizer, runtime.device);
  }
  options.training.fit_to_data(data.training().size());

  return train(*make_dalle_task(std::move(model), data, options), data, folder,
               {.options = options.training,
                .runtime = runtime,
                .seed = seed,
                .stored_options = stored_values(options),
                .resumed = std::move(resumed)});
}

}  // namespace dalle
