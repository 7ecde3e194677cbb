#include "dalle/train/train_vae.h"

#include <torch/utils.h>

#include "dalle/checkpoint/models.h"
#include "dalle/core/stop_signal.h"
#include "dalle/data/pixels.h"
#include "dalle/image/codec.h"
#include "dalle/image/grid.h"

namespace dalle {
namespace {

using torch::Tensor;

// Without a validation split, this many training pictures are measured instead.
constexpr int64_t kTrainingPicturesMeasured = 64;

// The quality of hard reconstructions: each cell's likeliest code, as the transformer will see it.
class ReconstructionScore {
 public:
  ReconstructionScore(int64_t codebook_size, torch::Device device)
      : code_counts_(torch::zeros({codebook_size}, torch::dtype(torch::kLong).device(device))) {}

  void add(const Tensor& pixels, const Tensor& tokens, const Tensor& decoded) {
    squared_error_ += (decoded - pixels).square().sum().item<double>();
    values_ += static_cast<double>(pixels.numel());
    code_counts_ += tokens.flatten().bincount({}, code_counts_.size(0));
  }

  Metrics metrics() const {
    const auto used = code_counts_.count_nonzero().item<double>();
    const Tensor shares = (code_counts_ / code_counts_.sum()).cpu();
    return {{"psnr", -10 * std::log10(squared_error_ / values_)},
            {"codes_used", used},
            {"codebook_use", used / static_cast<double>(code_counts_.size(0))},
            {"codebook_perplexity", std::exp(-shares.xlogy(shares).sum().item<double>())}};
  }

 private:
  double squared_error_ = 0;
  double values_ = 0;
  Tensor code_counts_;
};

class VaeTask final : public Task {
 public:
  VaeTask(std::shared_ptr<DiscreteVae> model, TrainingData& data, const TrainVaeOptions& options,
          torch::Device device)
      : model_(std::move(model)), data_(data), options_(options), device_(device) {}

  const torch::nn::Module& trained_model() const override { return *model_; }
  LoaderSettings training_settings() const override {
    return settings(options_.random_resize_crop_lower_ratio);
  }
  double rate_factor(int64_t step) const override {
    return options_.annealing.rate_factor_at(step);
  }
  Metrics settings_at(int64_t step) const override {
    return {{"temperature", options_.annealing.temperature_at(step)}};
  }
  void save(Checkpoint& checkpoint) const override { put_image_tokenizer(checkpoint, *model_); }

  TaskLoss loss(const Batch& batch, int64_t step, const NoiseKey& noise) override {
    const VaeLoss loss = model_->loss(to_pixels(batch.images, device_), options_.loss,
                                      options_.annealing.temperature_at(step), noise);
    if (!loss.kl.defined()) {
      return {.total = loss.total};
    }
    return {.total = loss.total,
            .parts = {{"reconstruction_loss", loss.reconstruction}, {"kl", loss.kl}}};
  }

  Metrics evaluate(const std::filesystem::path& preview) override {
    const int64_t count = data_.validation().size() > 0
                              ? std::numeric_limits<int64_t>::max()
                              : std::min(data_.training().size(), kTrainingPicturesMeasured);
    Loader batches = data_.preview_batches(settings(/*min_crop_area=*/1));
    ReconstructionScore score(model_->geometry().codebook_size, device_);
    std::vector<Image> pairs;  // each picture, then its reconstruction
    int64_t first = 0;
    for (std::optional<Batch> batch; first < count && (batch = batches.next());
         first += batch->size()) {
      StopSignal::check();
      const Tensor pixels = to_pixels(batch->images.slice(0, 0, count - first), device_);
      const Tensor tokens = model_->encode(pixels);
      const Tensor decoded = model_->decode(tokens);
      score.add(pixels, tokens, decoded);
      if (const int64_t wanted = options_.training.num_images_save - first; wanted > 0) {
        std::ranges::move(
            to_images(torch::stack({pixels, decoded}, 1).slice(0, 0, wanted).flatten(0, 1)),
            std::back_inserter(pairs));
      }
    }
    if (!pairs.empty()) {
      write_png(preview, make_grid(pairs, /*columns=*/8));
    }
    return first > 0 ? score.metrics() : Metrics{};
  }

 private:
  LoaderSettings settings(double min_crop_area) const {
    return {.image_size = model_->geometry().image_size,
            .channels = model_->geometry().channels,
            .min_crop_area = min_crop_area};
  }

  std::shared_ptr<DiscreteVae> model_;
  TrainingData& data_;
  const TrainVaeOptions& options_;
  torch::Device device_;
};

}  // namespace

void TrainVaeOptions::declare(OptionSet& options) {
  options.begin_group("Data", Lifetime::kInvocation);
  options.add("image_folder", image_folder,
              "A folder of pictures at any depth, or shards (required)");
  options.add("vae_path", vae_path,
              "A checkpoint from train_vae or DALLE-pytorch, whose run to continue");
  options.begin_group("Data", Lifetime::kRun);
  options.add(
      "random_resize_crop_lower_ratio", random_resize_crop_lower_ratio, {0.01, 1},
      "The least share of the largest square that a random crop covers; 1 is the centre square");
  model.declare(options);
  loss.declare(options);
  annealing.declare(options);
  training.declare(options);
  runtime.declare(options);
}

TrainResult train_vae(TrainVaeOptions options) {
  declared(options).validate();
  if (options.image_folder.empty() && !options.training.synthetic_data) {
    throw InputError("--image_folder is required: the folder of pictures to learn from");
  }
  const RunFolder folder(options.training.output_dir, CheckpointKind::kVae);
  std::optional<Checkpoint> resumed = folder.starting_point(options.training, options.vae_path);
  if (resumed) {
    if (const std::string& type = resumed->text("image_tokenizer_type");
        type != DiscreteVae::kType) {
      throw InputError(resumed->path(), " is a tokenizer of type ", type,
                       ", which train_dalle can use but train_vae cannot train");
    }
    inherit_options(options, *resumed);
  }
  const auto seed = static_cast<uint64_t>(options.runtime.seed);
  const Runtime runtime = start_runtime(options.runtime);
  TrainingData data({.path = options.image_folder, .seed = seed}, options.training, folder);
  options.training.fit_to_data(data.training().size());

  torch::manual_seed(derive_seed(seed, "vae weights"));
  const auto model = std::make_shared<DiscreteVae>(options.model);
  if (resumed) {
    load_image_tokenizer_weights(*resumed, *model);
  }
  model->to(runtime.device);

  VaeTask task(model, data, options, runtime.device);
  return train(task, data, folder,
               {.options = options.training,
                .runtime = runtime,
                .seed = seed,
                .stored_options = stored_values(options),
                .resumed = std::move(resumed)});
}

}  // namespace dalle
