#include "train/tasks/train_dalle.h"

#include "checkpoint/models.h"
#include "checkpoint/resize.h"
#include "core/config_file.h"
#include "core/log.h"
#include "models/transformer/codebook_init.h"
#include "runtime/memory.h"
#include "sample/sampling_options.h"
#include "text/unicode.h"
#include "train/loop/run_start.h"
#include "train/sharding/sharded_model.h"
#include "train/tasks/dalle_tokenizers.h"
#include "train/tasks/flops_profile.h"

namespace dalle {
namespace {

void check_preview_prompts(const std::string& text) {
  constexpr size_t kMaxPrompts = 256;
  const size_t count = split(text, "|").size();
  if (!is_utf8(text)) {
    throw InputError("--preview_prompts is not UTF-8. Check the terminal's encoding.");
  }
  if (!text.empty() && (count == 0 || count > kMaxPrompts)) {
    throw InputError("--preview_prompts: expected 1 to ", kMaxPrompts,
                     " prompts separated by |, got ", count);
  }
}

// Without a text tokenizer, it counts the largest that might be learned.
Footprint training_footprint(const Pipeline& model, const TrainDalleOptions& options,
                             bool encodes) {
  const ImageGeometry pictures = model.image_tokenizer->geometry();
  const TokenSpace tokens{.text_tokens = model.text_tokenizer
                                             ? model.text_tokenizer->vocabulary_size()
                                             : options.captions.num_text_tokens,
                          .image_tokens = pictures.codebook_size,
                          .grid = pictures.grid};
  Footprint footprint =
      model.transformer
          ? training_footprint(*model.transformer)
          : footprint_of(options.model, tokens, options.training.scaling.activation_checkpointing);
  footprint.frozen += static_cast<double>(count_values(*model.image_tokenizer));
  if (encodes) {
    const int64_t bytes = peak_tensor_bytes([&] {
      model.image_tokenizer->encode(
          torch::zeros({1, pictures.channels, pictures.image_size, pictures.size().width}));
    });
    footprint.encoding = static_cast<double>(bytes) / sizeof(float);
  }
  return footprint;
}

void warn_of_odd_settings(const TrainDalleOptions& options) {
  if (options.model.loss_img_weight == 0 && options.text_encoder.empty()) {
    log::warn("--loss_img_weight is 0, so the model will learn captions and no pictures");
  }
  if (options.null_cond_prob > 0.9) {
    log::warn(
        concat("--null_cond_prob ", options.null_cond_prob,
               " drops so many captions that prompts will have little effect. 0.1 is usual."));
  }
}

// Each prompt has its own folder, so a resumed run finds its pictures again.
void use_class_images(TrainDalleOptions& options, Checkpoint* model, const RunStart& run,
                      const Runtime& runtime) {
  const FineTuningOptions& wanted = options.fine_tuning;
  if (model == nullptr || !options.training.prior_folder.empty()) {
    throw InputError("--class_prompt needs --init_from, and replaces --prior_folder");
  }
  if (!options.training.scaling.dry_run) {
    options.training.prior_folder =
        run.folder().logs() /
        concat("class_images_", std::hex,
               derive_seed(0, wanted.class_prompt, wanted.num_class_images) % (1U << 24U));
    draw_class_images(*model, options.training.prior_folder, options, runtime);
  }
}

std::optional<Checkpoint>& open_run(TrainDalleOptions& options, RunStart& run, bool adapts) {
  const std::string& name = options.dalle_output_file_name;
  std::optional<Checkpoint>& resumed =
      run.open_folder(adapts ? CheckpointKind::kLora : CheckpointKind::kDalle, options.dalle_path,
                      adapts && name == "dalle" ? "" : name);
  if (resumed) {
    // An older run lacks these keys, and a preset must not change them unannounced.
    OptionValues before = resumed->values("run");
    before.insert({{"pooled_text", "false"},
                   {"random_flip", "false"},
                   {"token_noise", "0"},
                   {"word_dropout", "0"}});
    resumed->put_values("run", before);
    inherit_options(options, *resumed);
  }
  return resumed;
}

// Gives a trained model the run's --image_size, and refuses what it cannot take.
void fit_start_to_options(Checkpoint& start, const TrainDalleOptions& options, bool adapts) {
  const std::string buckets = join(options.model.aspect_buckets, ",");
  if (!is_dalle_family(start) && (!buckets.empty() || options.model.token_noise > 0)) {
    throw InputError("only a DALL-E takes --aspect_buckets and --token_noise. Leave them out.");
  }
  // A LoRA's file could not tell generate of new ones.
  if (adapts && !buckets.empty() && buckets != start.values("transformer")["aspect_buckets"]) {
    throw InputError("a LoRA cannot add --aspect_buckets. --lora_rank 0 trains the whole model.");
  }
  if (options.image_size && !options.training.init_from.empty() && !adapts &&
      !has_training_state(start)) {
    resize_dalle(start, {options.image_width, *options.image_size});
  }
}

std::shared_ptr<ImageTokenModel> make_new_model(const TrainDalleOptions& options,
                                                const Dalle& tokenizers, uint64_t seed) {
  const auto model = make_transformer(options.model, tokenizers.token_space(), seed);
  if (options.codebook_init) {
    init_from_codebook(*model, tokenizers.image_tokenizer->code_vectors(), seed);
  }
  return model;
}

void profile(ImageTokenModel& model, const Runtime& runtime, int64_t batch_size) {
  auto* dalle = dynamic_cast<Transformer*>(&model);
  if (dalle == nullptr || model.lora()) {
    throw InputError("--flops_profiler is for training a whole DALL-E. Use --dry_run.");
  }
  profile_flops(*dalle, runtime, batch_size);
}

void check_sharding(const TrainDalleOptions& options, bool adapts) {
  if (!options.training.scaling.shard_weights) {
    return;
  }
  if (adapts) {
    throw InputError(
        "--shard_weights is for training a whole model. Give --shard_weights=false, or --lora_rank "
        "0.");
  }
  if (options.flops_profiler) {
    throw InputError(
        "--flops_profiler times a whole model. Use --dry_run, or --shard_weights=false.");
  }
  if (!options.fine_tuning.class_prompt.empty()) {
    throw InputError(
        "--class_prompt draws with the whole model, which --shard_weights never holds. Draw the "
        "pictures with generate, and give them as --prior_folder.");
  }
}

// Shards are taken as it is built, since it may not fit.
std::shared_ptr<ImageTokenModel> build_model(TrainDalleOptions& options,
                                             const std::optional<Checkpoint>& start,
                                             const Dalle& tokenizers, ShardedModel* sharded) {
  options.model.key_padding_mask = true;
  if (sharded != nullptr) {
    options.model.take_matrix = [sharded](const Tensor& matrix) { sharded->take(matrix); };
  }
  auto model = start ? load_model(*start, tokenizers, options.model)
                     : make_new_model(options, tokenizers, options.runtime.seed);
  model->set_recomputation(options.training.scaling.activation_checkpointing);
  return model;
}

void prepare(TrainDalleOptions& options, RunStart& run) {
  const bool adapts = trains_lora(options);
  std::optional<Checkpoint>& resumed = open_run(options, run, adapts);
  std::optional<Checkpoint> base;
  if (adapts) {
    base = take_base_model(resumed, options);
  }
  std::optional<Checkpoint>& start = adapts ? base : resumed;  // has the model's weights
  warn_of_odd_settings(options);
  check_sharding(options, adapts);
  const Runtime& runtime = run.open_device();
  if (!options.fine_tuning.class_prompt.empty()) {
    use_class_images(options, start ? &*start : nullptr, run, runtime);
  }
  if (start) {
    fit_start_to_options(*start, options, adapts);
  }
  TrainingData* data = run.open_data(options.image_text_folder, /*captioned=*/true);
  if (data != nullptr) {
    options.training.require_whole_batch(data->training().size());
  }
  Dalle tokenizers =
      start ? load_resumed_tokenizers(options, *start) : load_new_tokenizers(options);
  if (data != nullptr) {
    data->set_fit(options.training.source.fit.value_or(Fit::kCrop));
    fit_tokenizers(tokenizers, *data, options);
  }

  Pipeline model = tokenizers;
  const std::shared_ptr<ShardedModel>& sharded = run.shard_weights();
  // A DALL-E that is to be trained whole is planned from its options, since it may not fit.
  if (adapts || (start && !is_dalle_family(*start))) {
    model.transformer = build_model(options, start, tokenizers, sharded.get());
  }
  if (adapts) {
    add_lora(*model.transformer, resumed, options);
  }
  const bool encodes = data == nullptr || !data->holds_tokens();
  if (!run.goes_ahead(training_footprint(model, options, encodes),
                      model.image_tokenizer->geometry()) ||
      data == nullptr) {
    return;
  }
  if (!model.transformer) {
    model.transformer = build_model(options, start, tokenizers, sharded.get());
  }
  if (sharded) {
    sharded->adopt(*model.transformer);
    model.transformer->set_sharded(sharded);
  } else if (!adapts) {
    unfreeze(*model.transformer);
  }
  model.to(runtime.device);
  model.transformer->set_attention(choose_attention(
      options.attention, runtime, static_cast<int>(model.transformer->sizes().head_dim)));
  if (options.flops_profiler) {
    profile(*model.transformer, runtime, data->shared_batch().share().rows());
    return;
  }
  prepare_image_tokens(model, *data, options, resumed);
  options.training.fit_to_data(data->training().size());
  run.set_task(make_dalle_task(std::move(model), data, options), stored_values(options));
}

}  // namespace

void TrainDalleOptions::declare(OptionSet& options) {
  options.begin_group("Data", Lifetime::kInvocation);
  options.add(
      "image_text_folder", image_text_folder,
      "A folder, zip, table, list, Parquet, shards, hf://datasets/... or token cache (required)");
  options.begin_group("Starting point", Lifetime::kInvocation);
  options.add("vae_path", vae_path,
              "The image tokenizer, ours or another project's (default: OpenAI's, downloaded)");
  options.add("dalle_path", dalle_path,
              "A checkpoint from train_dalle, DALLE-pytorch or dalle-lightning, to train further");
  options.add("taming", taming, "Default to taming-transformers' pretrained VQGAN instead");
  options.add("vqgan_model_path", vqgan_model_path, "A VQGAN's .ckpt, as the image tokenizer");
  options.add("vqgan_config_path", vqgan_config_path,
              "Its YAML, for the picture size (default: 256)");
  declare_image_size(options, image_size, image_width,
                     "Another size for the image tokenizer, or for the model of --init_from");
  options.add("text_encoder", text_encoder,
              "A frozen T5 that reads the captions, such as hf://google/flan-t5-small");
  captions.declare(options);
  declare_crop_option(options, random_resize_crop_lower_ratio);
  options.add("random_flip", random_flip, "Mirror half of the pictures, left to right");
  options.add("no_token_cache", no_token_cache,
              "Without random crops, encode pictures at every step instead of once");
  options.add_choice(
      "vae_precision", vae_precision,
      {{"fp32", EncodingPrecision::kFloat32},
       {"tf32", EncodingPrecision::kTensorFloat32},
       {"bf16", EncodingPrecision::kBFloat16}},
      "Precision of the frozen image tokenizer in each step; below fp32 some tokens change");
  options.add("null_cond_prob", null_cond_prob, {0, 1},
              "Caption dropout, for classifier-free guidance (--cond_scale)");
  options.add("word_dropout", word_dropout, {0, 0.99},
              "The probability of leaving out each word of a caption");
  options.add("bpe_dropout", bpe_dropout, {0, 0.99},
              "BPE dropout: the probability that the text tokenizer skips a merge");
  options.begin_group("Model", Lifetime::kRun);
  options.add("codebook_init", codebook_init,
              "Start a new model's image embeddings and head from the tokenizer's code vectors");
  model.declare(options);
  training.declare(options);
  training.scaling.declare_sharding(options);
  fine_tuning.declare(options);
  options.begin_group("Output", Lifetime::kRun);
  options.add_prompts("preview_prompts", preview_prompts,
                      "Preview these prompts, separated by |, instead of the data's captions");
  options.add(
      "sampling_defaults", sampling_defaults,
      "For previews and generate, as in temperature=0.8,cond_scale=2 (default: --config's)");
  options.begin_group("Output", Lifetime::kInvocation);
  options.add("dalle_output_file_name", dalle_output_file_name,
              "The checkpoint's name, without .safetensors");
  options.add("flops_profiler", flops_profiler,
              "Count a batch's FLOPs, time it, and exit without training");
  runtime.declare(options);
  declare_attention_option(options, attention);
}

SamplingOptions TrainDalleOptions::preview_sampling() const {
  OptionValues defaults = parse_sampling_defaults(sampling_defaults);
  if (null_cond_prob == 0) {
    defaults.erase("cond_scale");
  }
  return options_from<SamplingOptions>(defaults);
}

void TrainDalleOptions::read_other_sections(const std::vector<fs::path>& configs) {
  OptionValues values;
  for (const fs::path& config : configs) {
    OptionValues later = read_config_values(config, "generate");
    later.merge(values);
    values = std::move(later);
  }
  std::vector<std::string> items;
  for (const auto& [name, usual] : SamplingOptions().values()) {
    if (values.contains(name)) {
      items.push_back(concat(name, "=", values[name]));
    }
  }
  try {
    parse_sampling_defaults(items);
    if (!items.empty() && given.insert("sampling_defaults").second) {
      sampling_defaults = items;
    }
  } catch (const InputError& error) {
    log::warn(
        concat("the checkpoint will not carry the config's generate: section. ", error.what()));
  }
}

TrainResult train_dalle(TrainDalleOptions options) {
  declared(options).validate();
  if (options.image_text_folder.empty() && options.training.needs_data()) {
    throw InputError(
        "--image_text_folder is required: the folder of pictures and captions to train on");
  }
  check_preview_prompts(options.preview_prompts);
  parse_sampling_defaults(options.sampling_defaults);
  options.fine_tuning.templates();
  return RunStart::prepare_and_train(options.training, options.runtime,
                                     [&](RunStart& run) { prepare(options, run); });
}

}  // namespace dalle
