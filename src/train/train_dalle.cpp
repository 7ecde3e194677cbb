#include "dalle/train/train_dalle.h"

#include "dalle/checkpoint/models.h"
#include "dalle/checkpoint/open.h"
#include "dalle/core/log.h"
#include "dalle/core/stop_signal.h"
#include "dalle/data/pixels.h"
#include "dalle/image/codec.h"
#include "dalle/image/grid.h"
#include "dalle/sample/sampler.h"
#include "dalle/text/byte_bpe.h"
#include "dalle/train/flops_profile.h"

namespace dalle {
namespace {

using torch::Tensor;

class DalleTask final : public Task {
 public:
  DalleTask(Dalle model, TrainingData& data, const TrainDalleOptions& options)
      : model_(std::move(model)), data_(data), options_(options) {}

  const torch::nn::Module& trained_model() const override { return *model_.transformer; }
  LoaderSettings training_settings() const override {
    LoaderSettings settings = plain_settings();
    settings.min_crop_area = options_.random_resize_crop_lower_ratio;
    settings.null_caption_probability = options_.null_cond_prob;
    return settings;
  }
  void save(Checkpoint& checkpoint) const override { put_dalle(checkpoint, model_); }

  TaskLoss loss(const Batch& batch, int64_t /*step*/, const NoiseKey& noise) override {
    const TransformerLoss loss = loss_of(batch, noise);
    return {.total = loss.total, .parts = {{"text_loss", loss.text}, {"image_loss", loss.image}}};
  }

  Metrics evaluate(const std::filesystem::path& preview) override {
    Metrics metrics = validate();
    draw_preview(preview);
    return metrics;
  }

 private:
  torch::Device device() const { return model_.transformer->device(); }

  TransformerLoss loss_of(const Batch& batch, const std::optional<NoiseKey>& noise) const {
    const Tensor image_tokens =
        batch.image_tokens.defined()
            ? to_device(batch.image_tokens, device())
            : model_.image_tokenizer->encode(to_pixels(batch.images, device()));
    return model_.transformer->loss(to_device(batch.text, device()), image_tokens, noise);
  }

  Metrics validate() const {
    Loader batches = data_.validation_batches(plain_settings());
    const Tensor sums = torch::zeros({3}, torch::kDouble);
    int64_t count = 0;
    while (const std::optional<Batch> batch = batches.next()) {
      StopSignal::check();
      const TransformerLoss loss = loss_of(*batch, std::nullopt);
      sums.add_(torch::stack({loss.total, loss.text, loss.image}).cpu(), batch->size());
      count += batch->size();
    }
    if (count == 0) {
      return {};
    }
    const auto mean = [&](int index) {
      return sums[index].item<double>() / static_cast<double>(count);
    };
    return {{"val_loss", mean(0)}, {"val_text_loss", mean(1)}, {"val_image_loss", mean(2)}};
  }

  // A real picture and a sampled one for each caption, with the same draws every time. From a token
  // cache, the real one is a reconstruction.
  void draw_preview(const std::filesystem::path& path) const {
    Loader batches = data_.preview_batches(plain_settings());
    std::vector<LabelledImages> entries;
    for (int64_t wanted = options_.training.num_images_save; wanted > 0;
         wanted -= options_.training.batch_size) {
      const std::optional<Batch> batch = batches.next();
      if (!batch) {
        break;
      }
      const Tensor tokens = Sampler(*model_.transformer, batch->text.slice(0, 0, wanted), {})
                                .sample(1, {.seed = derive_seed(options_.runtime.seed, "preview")},
                                        StopSignal::received);
      StopSignal::check();
      const std::vector<Image> real = to_images(
          batch->images.defined() ? to_pixels(batch->images, torch::kCPU)
                                  : model_.image_tokenizer->decode(
                                        batch->image_tokens.slice(0, 0, wanted).to(device())));
      const std::vector<Image> sampled =
          to_images(model_.image_tokenizer->decode(tokens.squeeze(1)));
      for (size_t index = 0; index < sampled.size(); ++index) {
        entries.push_back(
            {.label = batch->examples[index].caption, .images = {real[index], sampled[index]}});
      }
    }
    if (!entries.empty()) {
      write_png(path, make_labelled_grid(entries, /*columns=*/4));
    }
  }

  LoaderSettings plain_settings() const {
    const ImageGeometry geometry = model_.image_tokenizer->geometry();
    return {.image_size = geometry.image_size,
            .channels = geometry.channels,
            .cells = geometry.grid.cells(),
            .tokenizer = model_.text_tokenizer,
            .text_length = options_.model.text_seq_len};
  }

  Dalle model_;
  TrainingData& data_;
  const TrainDalleOptions& options_;
};

void report_long_captions(const std::vector<std::string_view>& captions,
                          const TextTokenizer& tokenizer, int64_t limit) {
  const int64_t count = std::ranges::count_if(captions, [&](std::string_view caption) {
    return std::ssize(tokenizer.encode(caption)) > limit;
  });
  if (count > 0) {
    log::warn(concat(count, " of ", captions.size(), " captions are longer than --text_seq_len ",
                     limit, " and will be cut. --truncate_captions silences this."));
  }
}

// Learns the text tokenizer if there is none yet, and counts the captions that are too long for it.
void read_captions(const DataSet& data, const TrainDalleOptions& options, Dalle& model) {
  if (model.text_tokenizer && options.truncate_captions) {
    return;
  }
  const std::vector<std::string> some = data.some_captions();
  const std::vector<std::string_view> captions(some.begin(), some.end());
  if (!model.text_tokenizer) {
    model.text_tokenizer =
        std::make_shared<ByteBpe>(learn_byte_bpe(captions, options.num_text_tokens));
    log::info(concat("Learned ", model.text_tokenizer->vocabulary_size(), " text tokens from ",
                     captions.size(), " captions"));
  }
  if (!options.truncate_captions) {
    report_long_captions(captions, *model.text_tokenizer, options.model.text_seq_len);
  }
}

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
  return {.text_tokenizer = chosen_text_tokenizer(options.text_tokenizer),
          .image_tokenizer = load_image_tokenizer(open_checkpoint(
              image_tokenizer_path(options), CheckpointKind::kVae,
              {.image_size = options.image_size, .vqgan_config = options.vqgan_config_path}))};
}

Dalle load_resumed_models(const TrainDalleOptions& options, Checkpoint& resumed) {
  if (!options.vae_path.empty() || !options.vqgan_model_path.empty() || options.taming) {
    log::info("A run that goes on keeps the image tokenizer in its checkpoint, and reads no other");
  }
  settle_text_tokenizer(resumed, options.text_tokenizer);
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
  text_tokenizer.declare(options);
  options.begin_group("Text tokenizer", Lifetime::kFixed);
  options.add("num_text_tokens", num_text_tokens, {ByteBpe::kFirstMergedId, 1 << 20},
              "The largest vocabulary to learn from the captions");
  options.begin_group("Data", Lifetime::kRun);
  options.add("truncate_captions", truncate_captions,
              "Cut long captions without counting them in a warning");
  options.add(
      "random_resize_crop_lower_ratio", random_resize_crop_lower_ratio, {0.01, 1},
      "The least share of the largest square that a random crop covers; 1 is the centre square");
  options.add("no_token_cache", no_token_cache,
              "Without random crops, encode pictures at every step instead of once");
  options.add("null_cond_prob", null_cond_prob, {0, 1},
              "How often a caption is dropped, which --cond_scale needs");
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
  read_captions(data.training(), options, model);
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

  DalleTask task(std::move(model), data, options);
  return train(task, data, folder,
               {.options = options.training,
                .runtime = runtime,
                .seed = seed,
                .stored_options = stored_values(options),
                .resumed = std::move(resumed)});
}

}  // namespace dalle
