#include "train/loop/training_data.h"

#include "core/log.h"
#include "core/random.h"
#include "data/duplicates.h"
#include "data/picture_cache.h"
#include "data/shapes.h"
#include "data/source_options.h"
#include "logs/run_log.h"
#include "models/aspect_buckets.h"

namespace dalle {
namespace {

// An address loses its query, which may hold a key.
std::string place_of(const SourceRequest& source) {
  std::error_code not_local;
  const fs::path path = fs::canonical(source.path, not_local);
  const fs::path& table = source.options.captions;
  return concat(not_local ? without_query(source.path) : path.native(),
                table.empty() ? "" : " with " + table.native());
}

// A source's errors speak of the main source's flags.
DataSplit naming(std::string_view prefix, const std::function<DataSplit()>& open) {
  try {
    return open();
  } catch (const InputError& error) {
    throw InputError("--", prefix, "_folder: ", error.what(), " (Its table goes into --", prefix,
                     "_captions. Other flags apply to the main source too.)");
  }
}

void warn_if_trained_on(const DataSet& validation, const DataSet& training) {
  if (const double share = share_also_in(validation, training); share > 0.1) {
    log::warn(concat("about ", std::lround(100 * share),
                     "% of the validation pictures are training pictures too, so their score will "
                     "reward memorization. Move them out of the training data."));
  }
}

// Refuses data flags that contradict each other.
bool has_validation_source(const TrainOptions& options) {
  const bool validates_apart = !options.val_folder.empty() || !options.val_captions.empty();
  if (validates_apart && options.val_fraction > 0) {
    throw InputError(
        "--val_folder and --val_fraction both choose the validation samples. Keep one. If a preset "
        "sets the second, add --val_fraction 0.");
  }
  if (!options.prior_captions.empty() && options.prior_folder.empty()) {
    throw InputError("--prior_captions needs --prior_folder, where its pictures are");
  }
  return validates_apart;
}

}  // namespace

TrainingData::TrainingData(const Request& request, const TrainOptions& options,
                           const RunFolder& folder)
    : seed_(request.seed),
      shared_batch_(*request.ranks, options.batch_size),
      workers_(options.num_workers),
      cache_folder_(folder.logs() / "token_cache"),
      skips_({.file = options.scaling.dry_run ? "" : folder.logs() / kSkippedName,
              .max_share = options.source.max_skipped}),
      fit_(options.source.fit.value_or(Fit::kCrop)) {
  constexpr Range<int64_t> kSyntheticSamples{600, 50'000};
  const bool validates_apart = has_validation_source(options);
  SourceRequest source{.path = request.path,
                       .options = options.source,
                       .captioned = request.captioned,
                       .validation_fraction = options.val_fraction,
                       .seed = seed_};
  if (options.synthetic_data) {
    log::info("Training on synthetic shapes only");
    source.path = folder.logs() / "synthetic_data";
    source.options = {.duplicates = Duplicates::kIgnore};
    if (request.ranks->is_rank_zero()) {
      shapes::write_data_set(
          source.path,
          std::clamp(2 * options.samples_per_step(), kSyntheticSamples.min, kSyntheticSamples.max),
          seed_);
    }
  }
  split_ = open_source(source, skips_);
  places_["data"] = options.synthetic_data ? "drawn shapes" : place_of(source);
  if (request.ranks->is_rank_zero() && !options.scaling.dry_run) {
    digest_ = content_digest(training());
  }
  if (validates_apart) {
    source.path = options.val_folder.empty() ? source.path : options.val_folder;
    source.options.captions = options.val_captions;
    const DataSplit apart = naming("val", [&] { return open_validation_source(source, skips_); });
    split_.validation = apart.validation->size() > 0 ? apart.validation : apart.training;
    split_.population += std::min(apart.population, int64_t{1} << 40);
    validation_cache_ = apart.cache;
    places_["validation_data"] = place_of(source);
    if (!digest_.empty()) {
      warn_if_trained_on(validation(), training());
    }
  }
  if (!options.prior_folder.empty()) {
    source.path = options.prior_folder;
    source.options.captions = options.prior_captions;
    prior_ = naming("prior", [&] { return open_other_source(source, skips_); });
    split_.population += std::min(prior_.population, int64_t{1} << 40);
    log::info(concat("Prior: ", prior_.training->size(), " samples"));
  }
  // A long stream would fill any cache with pictures that hardly come again.
  constexpr int64_t kMaxCachedOfAStream = 50'000;
  if (options.picture_cache_mb > 0 && (!streams() || training().size() <= kMaxCachedOfAStream)) {
    picture_cache_ = std::make_shared<PictureCache>(options.picture_cache_mb << 20);
  }
  log::info(concat("Data: ", training().size(), " training and ", validation().size(),
                   " validation samples"));
  if (validation().size() == 0 && !options.scaling.dry_run) {
    log::info(
        "Without validation samples, no best weights are kept, and overfitting goes "
        "unnoticed. --val_fraction 0.05 holds some out of a new run.");
  }
  if (options.patience > 0 && (validation().size() == 0 || options.eval_every == 0)) {
    throw InputError(
        "--patience counts evaluations of validation samples. Give ",
        options.eval_every == 0 ? "--eval_every" : "--val_folder, or for a new run --val_fraction",
        ", or --patience 0.");
  }
}

OptionValues TrainingData::description() const {
  OptionValues facts = places_;
  facts["training_samples"] = std::to_string(training().size());
  facts["validation_samples"] = std::to_string(validation().size());
  return facts;
}

void TrainingData::require_pictures() const {
  if (split_.cache || validation_cache_ || prior_.cache) {
    throw InputError("a token cache holds no pictures, and only train_dalle can train on it");
  }
}

void TrainingData::require_tokens_of(const ImageTokenizer& tokenizer,
                                     const std::vector<std::string>& aspect_buckets) const {
  for (const auto& cache : {split_.cache, validation_cache_, prior_.cache}) {
    if (cache) {
      cache->require_made_by(tokenizer);
      cache->require_grids(bucket_grids(tokenizer.geometry().grid, aspect_buckets));
    }
  }
}

void TrainingData::cache_tokens(ImageTokenizer& tokenizer, torch::Device device,
                                const std::vector<std::string>& aspect_buckets, bool random_flip) {
  if (split_.cache || split_.streamed) {
    return;
  }
  if (shared_batch_.share().rank == 0) {
    encode_token_cache(
        training(), tokenizer,
        {.folder = cache_folder_,
         .loading = completed({.population = split_.population, .random_flip = random_flip}),
         .device = device,
         .replaces_another = true,
         .retries_skipped = retries_skipped_,
         .aspect_buckets = aspect_buckets},
        skips_);
  }
  const int64_t listed = training().size();
  split_.training = split_.cache = std::make_shared<TokenCache>(cache_folder_);
  if (const int64_t held = training().size(); held < listed) {
    log::warn(
        concat("only ", held, " training samples are used: ", listed - held, " of the ", listed,
               retries_skipped_ ? " cannot be read. The next run tries them again."
                                : " are not in the token cache. --layout auto tries them again."));
  }
}

LoaderSettings TrainingData::completed(LoaderSettings settings) const {
  settings.seed = seed_;
  settings.batch_size = shared_batch_.share().rows();
  settings.workers = workers_;
  settings.fit = fit_;
  return settings;
}

std::unique_ptr<Loader> TrainingData::own_rows(const DataSplit& source, LoaderSettings settings,
                                               uint64_t seed, const Cursor& start) {
  const BatchShare& share = shared_batch_.share();
  settings = completed(std::move(settings));
  // Ranks that read shards each count their own samples, and must not all crop alike.
  settings.seed = source.streamed && share.rank > 0 ? derive_seed(seed, "rank", share.rank) : seed;
  settings.population = split_.population;
  settings.picture_cache = picture_cache_;
  return std::make_unique<Loader>(*source.training,
                                  Reading{.shuffle_seed = seed, .start = start, .share = share},
                                  settings, skips_);
}

std::unique_ptr<Loader> TrainingData::training_batches(LoaderSettings settings,
                                                       const Cursor& start) {
  return own_rows(split_, std::move(settings), seed_, start);
}

std::unique_ptr<Loader> TrainingData::prior_batches(LoaderSettings settings, const Cursor& start) {
  settings.caption_templates.clear();  // they are for the new subject's name
  return prior_.training ? own_rows(prior_, std::move(settings), derive_seed(seed_, "prior"), start)
                         : nullptr;
}

Loader TrainingData::validation_batches(LoaderSettings settings) {
  settings.picture_cache = picture_cache_;
  return {validation(), {}, completed(std::move(settings)), skips_};
}

Loader TrainingData::preview_batches(LoaderSettings settings) {
  return validation().size() > 0 ? validation_batches(std::move(settings))
                                 : mixed_batches(std::move(settings));
}

Loader TrainingData::mixed_batches(LoaderSettings settings) {
  return {validation().size() > 0 ? validation() : training(),
          {.shuffle_seed = derive_seed(seed_, "preview")},
          completed(std::move(settings)),
          skips_};
}

}  // namespace dalle
