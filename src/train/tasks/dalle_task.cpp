#include "checkpoint/lora.h"
#include "checkpoint/models.h"
#include "core/log.h"
#include "core/stop_signal.h"
#include "data/pixels.h"
#include "image/codec.h"
#include "image/grid.h"
#include "sample/generator.h"
#include "train/evaluation/transformer_score.h"
#include "train/loop/task.h"
#include "train/tasks/train_dalle.h"

namespace dalle {
namespace {

class DalleTask final : public CapturableTask {
 public:
  DalleTask(Pipeline model, TrainingData* data, const TrainDalleOptions& options)
      : model_(std::move(model)), data_(data), options_(options) {}

  const torch::nn::Module& trained_model() const override {
    if (const auto& lora = model_.transformer->lora()) {
      return *lora;
    }
    return *model_.transformer;
  }
  LoaderSettings training_settings() const override {
    LoaderSettings settings = loader_settings_for(model_);
    settings.min_crop_area = options_.random_resize_crop_lower_ratio;
    settings.null_caption_probability = options_.null_cond_prob;
    settings.bpe_dropout = options_.bpe_dropout;
    settings.random_flip = options_.random_flip;
    settings.word_dropout = options_.word_dropout;
    settings.caption_templates = options_.fine_tuning.templates();
    return settings;
  }
  void save(Checkpoint& checkpoint) const override {
    const auto& lora = model_.transformer->lora();
    lora ? put_lora(checkpoint, lora->adapters().at(0)) : put_dalle(checkpoint, model_);
  }

  // The variant is how much of the text is kept. With the start token and the last text token, that
  // makes a multiple of 32 positions, so that a few graphs serve.
  int64_t stage_step(std::span<const Batch> batches, int64_t /*step*/) override {
    constexpr int64_t kBucket = 32;
    int64_t needed = 0;
    for (const Batch& batch : batches) {
      needed = std::max(needed, model_.transformer->text_tokens_needed(batch.text));
    }
    return kept_tokens_.emplace(
        std::min((needed + 2 + kBucket - 1) / kBucket * kBucket - 2, model_.text_length() - 1));
  }

  bool has_fixed_shapes() const override { return model_.transformer->grids().size() == 1; }

  TaskLoss loss(const Batch& batch, int64_t /*step*/, const NoiseKey& noise) override {
    const TransformerLoss loss =
        has_fixed_shapes() ? loss_of(batch, noise) : mean_loss(batch, noise);
    return {.total = loss.total, .parts = {{"text_loss", loss.text}, {"image_loss", loss.image}}};
  }

  LoaderSettings probe_settings() const override { return loader_settings_for(model_); }
  double probe(const Batch& batch) override {
    double mean = 0;
    for (const Batch& part : batch.parts()) {
      mean +=
          share_of(part, batch) *
          model_.transformer->loss(part.text, image_tokens_of(part, model_)).total.item<double>();
    }
    return mean;
  }
  double probe_limit(double lowest) const override { return 1.15 * lowest + 0.5; }

  Metrics evaluate(const fs::path& preview) override {
    Loader validation = data_->validation_batches(loader_settings_for(model_));
    Metrics metrics = mean_losses(model_, validation);
    check_captions(metrics);
    if (model_.transformer->sharded() && !std::exchange(has_previewed_, true) &&
        (options_.training.num_images_save > 0 || !options_.preview_prompts.empty())) {
      log::info(
          "Drawing a preview, which gathers every layer for every token. --num_images_save 0 "
          "without --preview_prompts draws none.");
    }
    options_.preview_prompts.empty() ? draw_preview(preview) : draw_prompts(preview);
    return metrics;
  }

 private:
  static double share_of(const Batch& part, const Batch& batch) {
    return batch.by_bucket.empty()
               ? 1
               : static_cast<double>(part.size()) / static_cast<double>(batch.size());
  }

  // Of a batch of one shape.
  TransformerLoss loss_of(const Batch& batch, const NoiseKey& noise) const {
    ImageTokenModel& transformer = *model_.transformer;
    const Tensor tokens = image_tokens_of(batch, model_, options_.vae_precision);
    return kept_tokens_ ? transformer.loss_keeping(*kept_tokens_, batch.text, tokens, noise)
                        : transformer.loss(batch.text, tokens, noise);
  }

  void warn_of_empty_buckets(const Batch& batch) {
    constexpr int64_t kEnough = 500;
    if (pictures_seen_ >= kEnough) {
      return;
    }
    for (const Batch& part : batch.parts()) {
      buckets_seen_.insert(part.bucket());
    }
    pictures_seen_ += batch.size();
    const std::vector<ImageSize> sizes = model_.image_sizes();
    for (int bucket = 0; pictures_seen_ >= kEnough && bucket < std::ssize(sizes); ++bucket) {
      if (!buckets_seen_.contains(bucket)) {
        log::warn(concat("none of ", pictures_seen_, " pictures is nearest to ",
                         sizes[bucket].description(), ", so the model will draw that shape poorly",
                         bucket == 0
                             ? ". It is generate's default: give --image_size your commonest shape."
                             : ""));
      }
    }
  }

  // A pass for each shape. Every picture weighs the same.
  TransformerLoss mean_loss(const Batch& batch, NoiseKey noise) {
    warn_of_empty_buckets(batch);
    // Each pass gathers sharded weights, so all ranks must make as many.
    const int64_t passes =
        model_.transformer->sharded() ? data_->shared_batch().max(std::ssize(batch.parts())) : 0;
    std::vector<Tensor> terms;
    for (const Batch& part : batch.parts()) {
      const TransformerLoss loss = loss_of(part, noise);
      terms.push_back(torch::stack({loss.total, loss.text, loss.image}) * share_of(part, batch));
      noise.first_sample += part.size();
    }
    while (std::ssize(terms) < passes) {
      const Batch& least = *std::ranges::min_element(batch.parts(), {}, &Batch::size);
      terms.push_back(loss_of(least, noise).total.expand(3) * 0);
    }
    const Tensor mean = torch::stack(terms).sum(0);
    return {.total = mean[0], .text = mean[1], .image = mean[2]};
  }

  void check_captions(Metrics& metrics) const {
    // Four batches cost about three steps.
    const int64_t samples = 4 * data_->shared_batch().share().rows();
    Loader batches = data_->mixed_batches(loader_settings_for(model_));
    if (const std::optional<double> gain = caption_gain(model_, batches, samples)) {
      metrics.emplace_back("caption_gain", *gain);
      if (const std::optional<std::string> warning = caption_warning(*gain)) {
        log::warn(*warning);
      }
    }
  }

  // `images` for each prompt, with the same draws every time. `drawn` counts each prompt's.
  std::vector<Image> sample(const std::vector<std::string>& prompts, int64_t images,
                            std::map<std::string, int64_t>& drawn, int bucket = 0) const {
    const auto start =
        std::make_shared<TokenGrid>(TokenGrid::unknown(model_.transformer->grids().at(bucket)));
    std::vector<PictureRequest> requests;
    for (const std::string& prompt : prompts) {
      for (int64_t index = 0; index < images; ++index) {
        requests.push_back({.prompt = prompt,
                            .sampling = options_.preview_sampling(),
                            .noise = {.seed = derive_seed(options_.runtime.seed, "preview"),
                                      .first_sample = drawn[prompt]++},
                            .start = start});
      }
    }
    return to_images(Generator(model_).draw_all(requests, data_->shared_batch().share().rows(),
                                                StopSignal::check));
  }

  void draw_prompts(const fs::path& path) const {
    const std::vector<std::string> prompts = split(options_.preview_prompts, "|");
    std::map<std::string, int64_t> drawn;
    const std::vector<Image> sampled = sample(prompts, /*images=*/2, drawn);
    std::vector<LabelledImages> entries;
    entries.reserve(prompts.size());
    for (size_t index = 0; index < prompts.size(); ++index) {
      entries.push_back(
          {.label = prompts[index], .images = {sampled[2 * index], sampled[2 * index + 1]}});
    }
    write_png(path, make_labelled_grid(entries, /*columns=*/4));
  }

  // A real picture and a sampled one for each caption. From a token cache, the real one is a
  // reconstruction.
  void draw_preview(const fs::path& path) const {
    Loader batches = data_->preview_batches(loader_settings_for(model_));
    std::vector<LabelledImages> entries;
    std::map<std::string, int64_t> drawn;
    while (std::ssize(entries) < options_.training.num_images_save) {
      const int64_t wanted = options_.training.num_images_save - std::ssize(entries);
      const std::optional<Batch> batch = batches.next();
      if (!batch) {
        break;
      }
      for (const Batch& part : batch->parts()) {
        // So that a few pictures show each shape of a large batch.
        const double share = share_of(part, *batch) * static_cast<double>(wanted);
        add_to_preview(entries, part, std::lround(std::ceil(share)), drawn);
      }
    }
    if (!entries.empty()) {
      write_png(path, make_labelled_grid(entries, /*columns=*/4));
    }
  }

  void add_to_preview(std::vector<LabelledImages>& entries, Batch batch, int64_t most,
                      std::map<std::string, int64_t>& drawn) const {
    const int64_t count =
        std::min({most, batch.size(), options_.training.num_images_save - std::ssize(entries)});
    if (count == 0) {
      return;
    }
    std::vector<std::string> captions(count);
    std::ranges::transform(std::span(batch.examples).first(count), captions.begin(),
                           &Example::caption);
    Tensor& pictures = batch.images.defined() ? batch.images : batch.image_tokens;
    pictures = pictures.slice(0, 0, count);
    const std::vector<Image> real = to_images(pixels_of(batch, model_));
    const std::vector<Image> sampled = sample(captions, /*images=*/1, drawn, batch.bucket());
    for (int64_t index = 0; index < count; ++index) {
      entries.push_back({.label = captions[index], .images = {real[index], sampled[index]}});
    }
  }

  Pipeline model_;
  TrainingData* data_;
  const TrainDalleOptions& options_;
  std::optional<int64_t> kept_tokens_;
  int64_t pictures_seen_ = 0;
  std::set<int> buckets_seen_;
  bool has_previewed_ = false;
};

}  // namespace

std::unique_ptr<Task> make_dalle_task(Pipeline model, TrainingData* data,
                                      const TrainDalleOptions& options) {
  return std::make_unique<DalleTask>(std::move(model), data, options);
}

}  // namespace dalle
