#pragma once

#include "train/loop/options.h"
#include "train/loop/shared_batch.h"
#include "train/output/run_folder.h"

namespace dalle {

// A trainer's samples, and the log of those that it skips.
class TrainingData {
 public:
  struct Request {
    fs::path path;
    bool captioned = false;
    uint64_t seed = 0;
    // Rank 0 writes the drawn shapes and the token cache, and must have done so before the others.
    const Ranks* ranks = &Ranks::alone();
  };

  // From `request.path`, or drawn on the spot for --synthetic_data; with a share held out, or with
  // those of --val_folder.
  TrainingData(const Request& request, const TrainOptions& options, const RunFolder& folder);

  const DataSet& training() const { return *split_.training; }
  const DataSet& validation() const { return *split_.validation; }
  const SkipLog& skips() const { return skips_; }
  const SharedBatch& shared_batch() const { return shared_batch_; }
  bool holds_tokens() const { return split_.cache != nullptr; }
  // Null unless it does.
  const TokenCache* token_cache() const { return split_.cache.get(); }
  // Whether they are shards, in which each rank has a cursor of its own.
  bool streams() const { return split_.streamed; }
  bool prior_streams() const { return prior_.streamed; }
  // Hashes of the training samples' content, as they were opened. Only rank 0 has them.
  const OptionValues& digest() const { return digest_; }
  // Where the samples are and how many, for the logs.
  OptionValues description() const;

  Fit fit() const { return fit_; }
  // In the place of the options', before any picture is read.
  void set_fit(Fit fit) { fit_ = fit; }

  // Refuses any token cache.
  void require_pictures() const;
  // Refuses a token cache that another tokenizer made, or that has other aspect buckets.
  void require_tokens_of(const ImageTokenizer& tokenizer,
                         const std::vector<std::string>& aspect_buckets = {}) const;
  // Encodes the pictures of a folder or a table once, and trains on their tokens from then on.
  void cache_tokens(ImageTokenizer& tokenizer, torch::Device device,
                    const std::vector<std::string>& aspect_buckets = {}, bool random_flip = false);
  // Pictures that the cache lacks then stay out, since adding one changes the order of all.
  void keep_cache_as_it_is() { retries_skipped_ = false; }

  // These fill in the settings' seed, fit, batch size and workers. The first two give this rank's
  // rows.
  std::unique_ptr<Loader> training_batches(LoaderSettings settings, const Cursor& start);
  // Of --prior_folder, if that is given.
  std::unique_ptr<Loader> prior_batches(LoaderSettings settings, const Cursor& start);
  Loader validation_batches(LoaderSettings settings);
  // The same few samples each time: validation samples if there are any.
  Loader preview_batches(LoaderSettings settings);
  // The same samples without end, in an order that does not follow their folders.
  Loader mixed_batches(LoaderSettings settings);

 private:
  LoaderSettings completed(LoaderSettings settings) const;
  std::unique_ptr<Loader> own_rows(const DataSplit& source, LoaderSettings settings, uint64_t seed,
                                   const Cursor& start);

  uint64_t seed_;
  SharedBatch shared_batch_;
  int64_t workers_;
  fs::path cache_folder_;
  SkipLog skips_;
  DataSplit split_;
  std::shared_ptr<const TokenCache> validation_cache_;
  DataSplit prior_;
  OptionValues digest_;
  OptionValues places_;
  Fit fit_;
  bool retries_skipped_ = true;
  std::shared_ptr<PictureCache> picture_cache_;
};

}  // namespace dalle
