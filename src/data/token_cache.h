#pragma once

#include "core/files.h"
#include "data/loader.h"
#include "models/vae/image_tokenizer.h"

// A folder of image tokens and captions, which spares training the image tokenizer. docs/formats.md
// describes the format.
namespace dalle {

// What a cache was made from and with.
struct CacheRecipe {
  std::string image_tokenizer;  // a fingerprint
  std::string source;           // another
  int64_t cells = 1;
  int64_t codebook_size = 1;
  int64_t crops = 1;
  double min_crop_area = 1;
  int64_t seed = 0;
  Fit fit = Fit::kCrop;
  // If there are several aspect buckets: the rows and the columns of each in turn.
  std::vector<int64_t> bucket_grids;
  bool random_flip = false;  // the second half of the crops mirrors the first

  void declare(OptionSet& options);
  void set_grids(const std::vector<Grid>& by_bucket);
};

// Of the weights, and of the settings that change what they compute.
std::string image_tokenizer_fingerprint(const ImageTokenizer& tokenizer);

bool is_token_cache(const fs::path& folder);

class TokenCache final : public IndexedSet {
 public:
  // One that is unfinished or truncated is an InputError, here or when `at` comes to the cut.
  explicit TokenCache(const fs::path& folder);

  // An InputError unless this tokenizer made it.
  void require_made_by(const ImageTokenizer& tokenizer) const;
  // The same for a model's aspect buckets.
  void require_grids(const std::vector<Grid>& by_bucket) const;
  const CacheRecipe& recipe() const { return recipe_; }

  int64_t size() const override { return size_; }
  Sample at(int64_t index) const override;
  uint64_t fingerprint() const override;

 private:
  fs::path folder_;
  CacheRecipe recipe_;
  // Read and not mapped, since a mapped file that is truncated ends the process.
  FileDescriptor offsets_;
  FileDescriptor records_;
  int64_t size_ = 0;
  int64_t record_bytes_ = 0;
};

struct EncodeJob {
  fs::path folder;
  LoaderSettings loading;  // the tokenizer decides the pictures' size and channels
  torch::Device device = torch::kCPU;
  // Otherwise a cache there that was made differently is an InputError.
  bool replaces_another = false;
  bool retries_skipped = true;  // in a cache that is finished
  std::vector<std::string> aspect_buckets;
};

// Writes the cache, resumes an unfinished one, or writes again one that is truncated. Samples
// that an earlier call skipped are tried again. At SIGINT or SIGTERM it keeps what is done and
// throws Interrupted.
void encode_token_cache(const DataSet& source, ImageTokenizer& tokenizer, const EncodeJob& job,
                        SkipLog& skips);

}  // namespace dalle
