#include <torch/utils.h>

#include "checkpoint/import/import.h"
#include "checkpoint/models.h"
#include "core/log.h"
#include "core/stop_signal.h"
#include "data/pixels.h"
#include "image/codec.h"
#include "image/grid.h"
#include "train/evaluation/tokenizer_score.h"
#include "train/loop/task.h"
#include "train/tasks/adversarial_loss.h"
#include "train/tasks/train_vae.h"

namespace dalle {
namespace {

// Without a validation split, this many training pictures are measured instead.
constexpr int64_t kTrainingPicturesMeasured = 64;
constexpr const char* kDiscriminatorPrefix = "discriminator.";

std::shared_ptr<torch::nn::Module> freeze_all_but_decoder(const TrainableTokenizer& model) {
  for (const auto& [name, weight] : model.named_parameters().pairs()) {
    weight.set_requires_grad(name.starts_with("decoder."));
  }
  return model.named_children()["decoder"];
}

class VaeTask final : public CapturableTask {
 public:
  VaeTask(std::shared_ptr<TrainableTokenizer> model, TrainingData* data,
          const TrainVaeOptions& options, const std::optional<Checkpoint>& resumed)
      : model_(std::move(model)),
        trained_(options.freeze_encoder ? freeze_all_but_decoder(*model_) : model_),
        data_(data),
        batch_(data == nullptr ? SharedBatch(Ranks::alone(), options.training.batch_size)
                               : data->shared_batch()),
        options_(options),
        device_(model_->last_weight().device()) {
    if (const Tensor rows = model_->nearest_codebook(); rows.defined() && !options.freeze_encoder) {
      codebook_.emplace(rows, options.codebook, /*trained=*/resumed.has_value(), batch_);
      if (resumed) {
        codebook_->load(*resumed);
      }
    }
    if (options.perceptual.lpips_weight > 0) {
      lpips_ = load_lpips(options.perceptual.lpips_path, device_);
    }
    if (options.perceptual.disc_weight > 0) {
      torch::manual_seed(derive_seed(options.runtime.seed, "discriminator weights"));
      discriminator_ =
          std::make_shared<Discriminator>(options.perceptual.discriminator, model_->geometry());
      if (resumed && resumed->has_tensor(concat(kDiscriminatorPrefix, "0.weight"))) {
        resumed->load_module(kDiscriminatorPrefix, *discriminator_);
      }
      discriminator_->to(device_);
    }
  }

  const torch::nn::Module& trained_model() const override { return *trained_; }
  const torch::nn::Module* adversary() const override { return discriminator_.get(); }
  LoaderSettings training_settings() const override {
    return settings(options_.random_resize_crop_lower_ratio);
  }
  double rate_factor(int64_t step) const override {
    return options_.annealing.rate_factor_at(step);
  }
  Metrics settings_at(int64_t step) const override {
    const bool anneals = model_->type() == DiscreteVae::kType ||
                         quantiser_type(options_.vqgan.quantiser.kind).reads("starting_temp");
    return anneals && !options_.freeze_encoder
               ? Metrics{{"temperature", options_.annealing.temperature_at(step)}}
               : Metrics{};
  }

  void save(Checkpoint& checkpoint) const override {
    put_image_tokenizer(checkpoint, *model_);
    if (codebook_) {
      codebook_->save(checkpoint);
    }
    if (discriminator_) {
      checkpoint.put_module(kDiscriminatorPrefix, *discriminator_);
    }
  }

  int64_t stage_step(std::span<const Batch> /*batches*/, int64_t step) override {
    if (!temperature_.defined()) {
      temperature_ = torch::zeros({}, device_);
      kl_factor_ = torch::zeros({}, device_);
    }
    temperature_.fill_(options_.annealing.temperature_at(step));
    kl_factor_.fill_(options_.annealing.kl_factor_at(step));
    if (codebook_) {
      codebook_->forget();
      codebook_->draw_places(revival_noise(step));
    }
    return (is_adversarial(step) ? 2 : 0) + (options_.annealing.kl_factor_at(step) > 0 ? 1 : 0);
  }

  TaskLoss loss(const Batch& batch, int64_t step, const NoiseKey& noise) override {
    const Tensor pixels = to_pixels(batch.images, device_);
    VaeLossOptions weights = options_.loss;
    double kl_factor = options_.annealing.kl_factor_at(step);
    if (is_staged()) {
      weights.temperature_on_device = &temperature_;
      weights.kl_factor_on_device = &kl_factor_;
      kl_factor = kl_factor > 0 ? 1 : 0;
    }
    weights.kl_loss_weight *= kl_scale(kl_factor);
    weights.recomputes = options_.training.scaling.activation_checkpointing;
    const VaeLoss own = own_loss(pixels, weights, step, noise);
    if (codebook_) {
      codebook_->observe(own.assignments);
    }
    TaskLoss loss{.total = own.total,
                  .parts = {{"kl", own.kl}, {"quantisation_loss", own.quantisation}}};
    add_perceptual_losses(pixels, own, step, loss);
    std::erase_if(loss.parts, [](const auto& part) { return !part.second.defined(); });
    if (!loss.parts.empty()) {
      loss.parts.emplace(loss.parts.begin(), "reconstruction_loss", own.reconstruction);
    }
    return loss;
  }

  void prepare_update(int64_t step) override {
    if (codebook_) {
      is_staged() ? codebook_->collect_at_places() : codebook_->collect(revival_noise(step));
    }
  }

  void finish_step(int64_t step) override {
    if (codebook_) {
      codebook_->update();
    }
    if (is_adversarial(step)) {
      discriminator_->follow_weights();
    }
  }

  void set_step(int64_t step) override { measured_step_ = step; }
  LoaderSettings probe_settings() const override { return settings(/*min_crop_area=*/1); }
  const char* probe_name() const override { return "squared error"; }
  // Whatever the loss is: its other terms rise and fall with their schedules.
  double probe(const Batch& batch) override {
    const Tensor pixels = to_pixels(batch.images, device_);
    const VaeLoss own = measured_loss(pixels);
    return (own.total.isfinite().item<bool>() ? torch::mse_loss(own.decoded, pixels)
                                              : own.total.abs())
        .item<double>();
  }
  double probe_limit(double lowest) const override { return 4 * lowest + 0.004; }

  Metrics evaluate(const fs::path& preview) override {
    const int64_t count = data_->validation().size() > 0
                              ? std::numeric_limits<int64_t>::max()
                              : std::min(data_->training().size(), kTrainingPicturesMeasured);
    Loader batches = data_->preview_batches(settings(/*min_crop_area=*/1));
    TokenizerScore score(model_->geometry().codebook_size, lpips_ ? &*lpips_ : nullptr);
    std::vector<Image> pairs;  // each picture, then its reconstruction
    double loss = 0;
    double measured = 0;
    int64_t first = 0;
    for (std::optional<Batch> batch; first < count && (batch = batches.next());
         first += batch->size()) {
      StopSignal::check();
      const Tensor pixels = to_pixels(batch->images.slice(0, 0, count - first), device_);
      const Tensor tokens = model_->encode(pixels);
      const Tensor decoded = model_->decode(tokens);
      score.add(pixels, tokens, decoded);
      if (data_->validation().size() > 0) {
        loss += validation_loss(pixels) * static_cast<double>(pixels.size(0));
        measured += static_cast<double>(pixels.size(0));
      }
      if (const int64_t wanted = options_.training.num_images_save - first; wanted > 0) {
        std::ranges::move(
            to_images(torch::stack({pixels, decoded}, 1).slice(0, 0, wanted).flatten(0, 1)),
            std::back_inserter(pairs));
      }
    }
    if (!pairs.empty()) {
      write_png(preview, make_grid(pairs, /*columns=*/8));
    }
    if (const std::optional<std::string> warning = score.warning()) {
      log::warn(*warning);
    }
    Metrics metrics = score.metrics();
    if (measured > 0) {
      metrics.emplace(metrics.begin(), "val_loss", loss / measured);
    }
    return metrics;
  }

 private:
  bool is_staged() const { return temperature_.defined(); }
  NoiseKey revival_noise(int64_t step) const {
    return {.seed = derive_seed(options_.runtime.seed, "revival", step)};
  }
  bool is_adversarial(int64_t step) const {
    return discriminator_ && step >= options_.perceptual.disc_start;
  }

  // The KL term is a sum over all of a step's samples, where the others are means.
  double kl_scale(double factor) const {
    return factor * static_cast<double>(options_.training.ga_steps) / batch_.share().fraction();
  }

  VaeLoss own_loss(const Tensor& pixels, const VaeLossOptions& weights, int64_t step,
                   const NoiseKey& noise) const {
    VaeLoss own =
        options_.freeze_encoder
            ? VaeLoss{.decoded = model_->decode_for_training(model_->encode(pixels))}
            : model_->loss(pixels, weights, options_.annealing.temperature_at(step), noise);
    if (options_.clamp_loss) {
      // Decoding clamps, so these values are exactly right.
      own.decoded = torch::where(own.decoded.detach().clamp(0, 1) == pixels, pixels, own.decoded);
    }
    if (options_.clamp_loss || options_.freeze_encoder) {
      const Tensor error = weights.pixel_error(2 * own.decoded, 2 * pixels);  // as if in [-1, 1]
      own.total = own.total.defined() ? own.total - own.reconstruction + error : error;
      own.reconstruction = error;
    }
    return own;
  }

  VaeLoss measured_loss(const Tensor& pixels) const {
    VaeLossOptions weights = options_.loss;
    weights.dropout = 0;
    weights.kl_loss_weight *= kl_scale(options_.annealing.kl_factor_at(measured_step_));
    return own_loss(pixels, weights, measured_step_,
                    {.seed = derive_seed(options_.runtime.seed, "measuring")});
  }

  // The training loss, less its adversarial term.
  double validation_loss(const Tensor& pixels) const {
    const VaeLoss own = measured_loss(pixels);
    const double distance =
        lpips_ ? lpips_->distance(own.decoded, pixels).mean().item<double>() : 0;
    return own.total.item<double>() + options_.perceptual.lpips_weight * distance;
  }

  void add_perceptual_losses(const Tensor& pixels, const VaeLoss& own, int64_t step,
                             TaskLoss& loss) const {
    Tensor reconstruction = own.reconstruction;
    if (lpips_) {
      const Tensor distance = lpips_->distance(own.decoded, pixels).mean();
      reconstruction = reconstruction + options_.perceptual.lpips_weight * distance;
      loss.total = loss.total + options_.perceptual.lpips_weight * distance;
      loss.parts.emplace_back("lpips_loss", distance);
    }
    if (is_adversarial(step)) {
      const AdversarialLoss gan =
          adversarial_loss(*discriminator_, {.pixels = pixels,
                                             .decoded = own.decoded,
                                             .reconstruction_loss = reconstruction,
                                             .last_weight = model_->last_weight(),
                                             .batch = batch_});
      loss.total =
          loss.total + options_.perceptual.disc_weight * gan.adaptive_weight * gan.generator;
      loss.adversary = gan.discriminator;
      loss.parts.insert(loss.parts.end(), {{"generator_loss", gan.generator},
                                           {"adaptive_weight", gan.adaptive_weight},
                                           {"discriminator_loss", gan.discriminator}});
    }
  }

  LoaderSettings settings(double min_crop_area) const {
    return {.image_size = model_->geometry().image_size,
            .channels = model_->geometry().channels,
            .min_crop_area = min_crop_area,
            .image_width = model_->geometry().image_width};
  }

  std::shared_ptr<TrainableTokenizer> model_;
  std::shared_ptr<torch::nn::Module> trained_;
  TrainingData* data_;
  SharedBatch batch_;
  const TrainVaeOptions& options_;
  torch::Device device_;
  std::optional<CodebookUpdater> codebook_;
  std::optional<Lpips> lpips_;
  std::shared_ptr<Discriminator> discriminator_;
  int64_t measured_step_ = 0;
  // Of the staged step.
  Tensor temperature_;
  Tensor kl_factor_;
};

}  // namespace

std::unique_ptr<Task> make_vae_task(std::shared_ptr<TrainableTokenizer> model, TrainingData* data,
                                    const TrainVaeOptions& options,
                                    const std::optional<Checkpoint>& resumed) {
  return std::make_unique<VaeTask>(std::move(model), data, options, resumed);
}

}  // namespace dalle
