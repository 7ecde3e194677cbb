#include "train/evaluation/evaluate.h"

#include <torch/utils.h>

#include "checkpoint/import/import.h"
#include "checkpoint/import/tower.h"
#include "checkpoint/lora.h"
#include "checkpoint/models.h"
#include "checkpoint/open.h"
#include "core/log.h"
#include "data/captions.h"
#include "data/pixels.h"
#include "data/source_options.h"
#include "ops/kernel_choice.h"
#include "runtime/autocast.h"
#include "sample/sampling_model.h"
#include "train/evaluation/copies.h"
#include "train/evaluation/feature_score.h"
#include "train/evaluation/tokenizer_score.h"
#include "train/evaluation/transformer_score.h"
#include "train/loop/options.h"

namespace dalle {
namespace {

SourceRequest source_request(const EvaluateOptions& options, const Checkpoint& checkpoint) {
  SourceRequest request{.path = options.image_text_folder,
                        .options = options.source,
                        .captioned = checkpoint.kind() == CheckpointKind::kDalle};
  if (options.held_out) {
    TrainOptions training;
    RuntimeOptions runtime;
    const OptionValues run = with_data_options(checkpoint.values("run"));
    declared(request.options).inherit(run, changed_options(request.options));
    declared(training).inherit(run, {});
    declared(runtime).inherit(run, {});
    request.validation_fraction = training.val_fraction;
    request.seed = static_cast<uint64_t>(runtime.seed);
  }
  return request;
}

SourceRequest training_request(const EvaluateOptions& options, const Checkpoint& checkpoint) {
  SourceRequest request{.path = options.train_folder,
                        .options = options.source,
                        .captioned = checkpoint.kind() == CheckpointKind::kDalle};
  request.options.captions.clear();
  return request;
}

class Evaluation {
 public:
  Evaluation(const EvaluateOptions& options, const Checkpoint& checkpoint, Runtime runtime)
      : options_(options),
        runtime_(std::move(runtime)),
        skips_({.max_share = options.source.max_skipped}),
        fit_(options.source.fit.value_or(fit_of(checkpoint))),
        data_(open_source(source_request(options, checkpoint), skips_)),
        training_request_(training_request(options, checkpoint)),
        training_skips_({.max_share = options.source.max_skipped}) {
    if (data_.cache && !options.feature_model.empty()) {
      throw InputError("--feature_model needs the pictures, and ", options.image_text_folder,
                       " is a token cache. Name the source that it was made from.");
    }
    if (options.held_out && samples().size() == 0) {
      throw InputError("--held_out: ", checkpoint.path(),
                       " was trained without --val_fraction, and the data has no validation split");
    }
    log::info(
        concat("Measuring ", samples().size(), " samples, with ", options.num_workers, " workers"));
  }

  void measure_tokenizer(ImageTokenizer& tokenizer) {
    if (data_.cache) {
      data_.cache->require_made_by(tokenizer);
      return;  // it has no pictures to compare with
    }
    std::optional<Lpips> lpips;
    if (options_.lpips || !options_.lpips_path.empty()) {
      lpips = load_lpips(options_.lpips_path, runtime_.device);
    }
    const ImageGeometry geometry = tokenizer.geometry();
    TokenizerScore score(geometry.codebook_size, lpips ? &*lpips : nullptr);
    Loader batches = read(picture_settings_for(tokenizer));
    while (const std::optional<Batch> batch = batches.next()) {
      const Tensor pixels = to_pixels(batch->images, runtime_.device);
      const Tensor tokens = tokenizer.encode(pixels);
      score.add(pixels, tokens, tokenizer.decode(tokens));
    }
    add(score.metrics(), score.warning());
  }

  void measure_transformer(const Pipeline& model) {
    if (data_.cache) {
      data_.cache->require_grids(model.transformer->grids());
    }
    Loader all = read(loader_settings_for(model));
    add(mean_losses(model, all));
    Loader some = read(loader_settings_for(model), options_.num_images);
    if (const std::optional<double> gain = caption_gain(model, some, options_.num_images)) {
      add({{"caption_gain", *gain}}, caption_warning(*gain));
    }
    if (options_.weights != WeightFormat::kFloat32) {
      Loader again = read(loader_settings_for(model));
      const auto weights = std::make_shared<InferenceWeights>(*model.transformer, options_.weights);
      add({{"decoded_image_loss", decoded_image_loss(weights, model, again)}});
    }
  }

  // One sample for each caption, beside the caption's own picture.
  void measure_match(const Pipeline& model, Clip& clip) {
    Generator generator(model, options_.weights);
    Loader batches = read(loader_settings_for(model), options_.num_images);
    const Tensor sums = torch::zeros({2}, torch::kDouble);
    int64_t count = 0;
    for (std::optional<Batch> batch; count < options_.num_images && (batch = batches.next());) {
      for (const Batch& part : batch->parts()) {
        std::vector<std::string> captions(part.size());
        std::ranges::transform(part.examples, captions.begin(), &Example::caption);
        const Tensor text =
            encode_captions(*clip.tokenizer(), captions, clip.options().text_seq_len);
        sums[1] += clip.match(text, pixels_of(part, model)).sum().cpu();
        sums[0] += clip.match(text, sample_batch(generator, part, count)).sum().cpu();
        count += part.size();
      }
    }
    add({{"clip_score", (sums[0] / count).item<double>()},
         {"clip_score_of_real", (sums[1] / count).item<double>()}});
  }

  // Real pictures beside their reconstructions, a sample for each caption, and as many of the
  // training pictures, which show how far apart two sets of real ones are.
  void measure_features(const Pipeline& model, VisionTransformer& network) {
    using enum FeatureScore::Set;
    ImageTokenizer& tokenizer = *model.image_tokenizer;
    const auto generator =
        model.transformer ? std::make_unique<Generator>(model, options_.weights) : nullptr;
    FeatureScore score(network);
    Loader batches = read(picture_settings_for(tokenizer), options_.num_images);
    for (std::optional<Batch> batch;
         score.count(kReal) < options_.num_images && (batch = batches.next());) {
      batch->examples.resize(std::min(batch->size(), options_.num_images - score.count(kReal)));
      const Tensor pixels = to_pixels(batch->images.slice(0, 0, batch->size()), runtime_.device);
      score.add(kReal, pixels);
      score.add(kReconstructions, tokenizer.decode(tokenizer.encode(pixels)));
      if (generator) {
        score.add(kSamples, sample_batch(*generator, *batch, score.count(kSamples)));
        for (const Example& example : batch->examples) {
          score.add_caption(example.caption);
        }
      }
    }
    const int64_t count = score.count(kReal);
    if ((!options_.held_out && options_.train_folder.empty()) || training().cache ||
        training().training->size() < count) {
      log::info(concat("The figures *_of_real need ", count,
                       " training pictures, from --held_out or --train_folder"));
    } else {
      Loader others = read_training(picture_settings_for(tokenizer), count);
      for (std::optional<Batch> batch; score.count(kTraining) < count && (batch = others.next());) {
        score.add(kTraining, to_pixels(batch->images.slice(0, 0, count - score.count(kTraining)),
                                       runtime_.device));
      }
    }
    add(score.metrics());
  }

  void count_copies(const Pipeline& model) {
    constexpr int64_t kMaxCompared = 20'000;
    if (training().cache) {
      training().cache->require_made_by(*model.image_tokenizer);
      training().cache->require_grids(model.transformer->grids());
    }
    const int64_t size = training().training->size();
    log::info(
        concat("Looking for copies of ", std::min(size, kMaxCompared), " pictures",
               options_.held_out || !options_.train_folder.empty()
                   ? " of the training data"
                   : " of the source. If the model learned from others, give --train_folder."));
    // A model is most likely to copy a picture when it is given that picture's caption.
    const auto pictures = [&](std::optional<int64_t> wanted) {
      return read_training(loader_settings_for(model), wanted);
    };
    Loader captions = pictures(/*wanted=*/0);
    const Tensor samples = sample_for(model, captions, std::min(size, kMaxCompared));
    if (!samples.defined()) {
      log::warn("copies are not counted: no training picture has the model's first shape");
      return;
    }
    CopyFinder finder(samples);
    Loader batches = pictures(kMaxCompared);
    std::optional<Batch> batch;
    for (int64_t count = 0; count < kMaxCompared && (batch = batches.next());
         count += batch->size()) {
      // The samples are in the first aspect bucket.
      if (const Batch& part = batch->parts().front(); part.bucket() == 0) {
        finder.add_training_pictures(pixels_of(part, model));
      }
    }
    const int64_t copies =
        finder.count_copies(training().cache ? nullptr : &*model.image_tokenizer);
    const int64_t count = samples.size(0);
    add({{"copies", copies}, {"copy_samples", count}},
        2 * copies > count ? std::optional(concat(copies, " of ", count,
                                                  " samples copy a training picture. Use more "
                                                  "data, or the weights of an earlier step."))
                           : std::nullopt);
  }

  const Metrics& finish() const {
    skips_.report();
    training_skips_.report();
    if (metrics_.empty()) {
      throw InputError("there is no picture to evaluate in ", options_.image_text_folder);
    }
    return metrics_;
  }

 private:
  const DataSet& samples() const { return options_.held_out ? *data_.validation : *data_.training; }

  const DataSplit& training() {
    if (!training_) {
      training_ = options_.train_folder.empty()
                      ? data_
                      : open_other_source(training_request_, training_skips_);
    }
    return *training_;
  }

  // All in order, or for a reader that stops after `wanted` of more, shuffled.
  Loader read(const DataSet& set, LoaderSettings settings, std::optional<int64_t> wanted,
              SkipLog& skips) {
    settings.batch_size = options_.batch_size;
    settings.workers = options_.num_workers;
    settings.fit = fit_;
    settings.population = std::max(data_.population, set.size());
    const bool shuffles = wanted && *wanted < set.size();
    return {set, shuffles ? Reading{.shuffle_seed = 0} : Reading{}, std::move(settings), skips};
  }
  Loader read(LoaderSettings settings, std::optional<int64_t> wanted = std::nullopt) {
    return read(samples(), std::move(settings), wanted, skips_);
  }
  Loader read_training(LoaderSettings settings, std::optional<int64_t> wanted) {
    return read(*training().training, std::move(settings), wanted,
                options_.train_folder.empty() ? skips_ : training_skips_);
  }

  // One picture for each caption, after `first` others.
  Tensor sample_batch(Generator& generator, const Batch& batch, int64_t first) const {
    std::vector<PictureRequest> requests;
    requests.reserve(batch.examples.size());
    const auto start = std::make_shared<TokenGrid>(
        TokenGrid::unknown(generator.model().transformer->grids().at(batch.bucket())));
    for (const Example& example : batch.examples) {
      requests.push_back({.prompt = example.caption,
                          .sampling = options_.sampling,
                          .noise = sampling_noise(options_.runtime.seed, first++),
                          .start = start});
    }
    return generator.draw_all(requests, options_.batch_size);
  }

  // --copy_samples pictures, for captions in the first aspect bucket. Undefined if none of the
  // first `patience` is.
  Tensor sample_for(const Pipeline& model, Loader& captions, int64_t patience) const {
    const int64_t count = options_.copy_samples;
    const uint64_t seed = derive_seed(options_.runtime.seed, "copies");
    std::vector<PictureRequest> requests;
    for (std::optional<Batch> batch;
         std::ssize(requests) < count && (patience > 0 || !requests.empty()) &&
         (batch = captions.next());
         patience -= batch->size()) {
      const Batch& part = batch->parts().front();
      for (const Example& example :
           std::span(part.examples).first(part.bucket() == 0 ? part.size() : 0)) {
        requests.push_back({.prompt = example.caption,
                            .sampling = options_.sampling,
                            .noise = {.seed = seed, .first_sample = std::ssize(requests)}});
      }
    }
    requests.resize(std::min(count, std::ssize(requests)));
    return requests.empty()
               ? Tensor()
               : Generator(model, options_.weights).draw_all(requests, options_.batch_size).cpu();
  }

  void add(const Metrics& more, const std::optional<std::string>& warning = std::nullopt) {
    metrics_.insert(metrics_.end(), more.begin(), more.end());
    if (warning) {
      log::warn(*warning);
    }
  }

  const EvaluateOptions& options_;
  Runtime runtime_;
  SkipLog skips_;
  Fit fit_;
  DataSplit data_;
  SourceRequest training_request_;
  SkipLog training_skips_;
  std::optional<DataSplit> training_;
  Metrics metrics_;
};

}  // namespace

void EvaluateOptions::declare(OptionSet& options) {
  options.begin_group("Data", Lifetime::kInvocation);
  options.add("input", input, "An image tokenizer or a transformer, ours or another project's");
  options.add("lora", lora, "Adapters to add to that transformer");
  options.add("image_text_folder", image_text_folder,
              "Held-out samples, in any format that train_dalle reads (required)");
  options.add("held_out", held_out,
              "The source is the training data: evaluate on the run's validation split");
  options.add("batch_size", batch_size, {1, 65536}, "Evaluation batch size");
  options.add("num_workers", num_workers, {0, 256}, "Data loader worker threads");
  source.declare(options);
  options.begin_group("Metrics", Lifetime::kInvocation);
  options.add("lpips", lpips, "Measure the reconstructions' LPIPS too");
  declare_lpips_path(options, lpips_path);
  options.add("clip", clip, "A CLIP that scores how well samples match their captions");
  options.add("feature_model", feature_model,
              "A DINOv2 or ViT for the Frechet and kernel distances (FID, KID), such as "
              "hf://facebook/dinov2-small");
  options.add("feature_size", feature_size, {1, 1024},
              "The size at which it sees pictures; less is faster (default: its own, up to 224)");
  options.add("num_images", num_images, {2, 1'000'000},
              "About how many samples --clip, --feature_model and caption_gain use");
  options.add("copy_samples", copy_samples, {0, 4096},
              "Samples to generate, to count copies of training pictures (memorization)");
  options.add("train_folder", train_folder,
              "The training pictures for that (default: the source, less what is held out)");
  text_tokenizer.declare(options);
  sampling.declare(options);
  runtime.declare(options);
  declare_weights_option(options, weights);
}

Metrics evaluate(EvaluateOptions options) {
  declared(options).validate();
  options.sampling.validate();
  if (options.input.empty() || options.image_text_folder.empty()) {
    throw InputError("name the checkpoint to evaluate, and its samples with --image_text_folder");
  }
  if (options.feature_size && options.feature_model.empty()) {
    throw InputError("--feature_size is for --feature_model, which is not given");
  }
  Checkpoint checkpoint = open_checkpoint(options.input);
  const Pipeline model = load_pipeline(checkpoint, options.text_tokenizer);
  options.sampling.inherit(sampling_defaults_of(checkpoint), options.given);
  if (!model.transformer && !options.clip.empty()) {
    throw InputError("--clip scores a transformer's samples, and ", checkpoint.path(), " has none");
  }
  if (!options.lora.empty()) {
    checkpoint.require_kind(CheckpointKind::kDalle);
    attach_loras(*model.transformer, options.lora);
  }
  const auto clip = options.clip.empty() ? nullptr : load_clip(open_checkpoint(options.clip));
  const auto network = options.feature_model.empty()
                           ? nullptr
                           : load_vision_transformer(options.feature_model, options.feature_size);

  const Runtime runtime = start_runtime_and_kernels(options.runtime);
  const torch::NoGradGuard no_grad;
  const AutocastScope precision(runtime.device, runtime.compute_type);
  Evaluation evaluation(options, checkpoint, runtime);
  model.image_tokenizer->to(runtime.device);
  evaluation.measure_tokenizer(*model.image_tokenizer);
  if (model.transformer) {
    model.to(runtime.device);
    evaluation.measure_transformer(model);
  }
  if (model.transformer && options.copy_samples > 0) {
    evaluation.count_copies(model);
  }
  if (clip) {
    clip->to(runtime.device);
    evaluation.measure_match(model, *clip);
  }
  if (network) {
    network->to(runtime.device);
    evaluation.measure_features(model, *network);
  }
  return evaluation.finish();
}

}  // namespace dalle
