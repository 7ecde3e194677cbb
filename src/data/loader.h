#pragma once

#include <deque>
#include <future>

#include "data/data_set.h"
#include "data/skip_log.h"
#include "image/transform.h"
#include "runtime/tensor.h"
#include "text/text_tokenizer.h"

namespace dalle {

class PictureCache;

struct LoaderSettings {
  uint64_t seed = 0;
  int image_size = 0;  // 0 keeps each picture whole
  int channels = 3;
  int64_t cells = 0;         // of a crop in a token cache
  double min_crop_area = 1;  // 1 is the centre, always
  int64_t crops = 1;         // with several, the first is the centre
  std::shared_ptr<const TextTokenizer> tokenizer;
  int64_t text_length = 0;
  double null_caption_probability = 0;
  double bpe_dropout = 0;  // needs a DropoutTokenizer

  int64_t batch_size = 1;
  int64_t workers = 0;  // batches decoded at once; with 0, `next` does the work
  // How many samples there are, those already skipped included. If it is set, it is an InputError
  // when too many turn out to be unusable.
  std::optional<int64_t> population;

  Fit fit = Fit::kCrop;
  // With one, random crops are cut from a picture that has been shrunk to twice what they need.
  std::shared_ptr<PictureCache> picture_cache;
  bool hashes_files = false;
  std::vector<std::string> caption_templates;  // each with a {} for the caption
  int image_width = 0;
  // If there are several: their sizes, of which the first is `size()`.
  std::vector<ImageSize> aspect_buckets;
  bool random_flip = false;  // of pictures; a token cache gives what it holds
  double word_dropout = 0;

  ImageSize size() const { return {image_width, image_size}; }
  ImageSize size_of(int bucket) const { return bucket == 0 ? size() : aspect_buckets.at(bucket); }
  int64_t cells_of(int bucket) const {
    return bucket == 0 ? cells : cells * size_of(bucket).pixels() / size().pixels();
  }
  void set_sizes(const std::vector<ImageSize>& by_bucket) {
    image_size = by_bucket.at(0).height;
    image_width = by_bucket.at(0).width;
    aspect_buckets = by_bucket.size() > 1 ? by_bucket : std::vector<ImageSize>();
  }
};

// A decoded sample. Its crop and its caption depend only on the seed and on its place in the
// reading.
struct Example {
  Sample sample;  // without its bytes, and with the tokens of one crop only
  std::vector<Image> crops;
  std::string caption;
  std::vector<int64_t> text;
  Cursor next;
  int64_t stand_ins = 0;  // that were tried
  uint64_t file_hash = 0;
};

struct Batch {
  std::vector<Example> examples;
  // One of these two.
  Tensor images;        // bytes, [batch * crops, height, width, channels]
  Tensor image_tokens;  // [batch, cells]
  Tensor text;          // [batch, text_length]; undefined without a tokenizer
  // With aspect buckets, the tensors are not here but in a batch for each bucket that occurs.
  std::vector<Batch> by_bucket;

  // Those, or else this batch. Each has one shape.
  std::span<const Batch> parts() const {
    return by_bucket.empty() ? std::span(this, 1) : std::span(by_bucket);
  }
  int bucket() const { return examples.empty() ? 0 : examples[0].sample.bucket; }
  int64_t size() const { return std::ssize(examples); }
  const Cursor& next() const { return examples.back().next; }
};

// Decodes a reading's samples on background threads, in order, and skips those that fail,
// or takes the reader's stand-ins for them. What comes out does not depend on the batch size or the
// number of workers.
class Loader {
 public:
  // The set and the log must outlive it. Destruction waits for the batches in flight.
  Loader(const DataSet& set, const Reading& reading, LoaderSettings settings, SkipLog& skips);

  // Only the last batch of a single pass can be short, and after it there is nothing. Without a
  // population, an endless reading ends if its first pass has no usable sample.
  std::optional<Batch> next();
  std::optional<Example> next_example();

 private:
  using Chunk = std::vector<Example>;

  void start_chunk();
  void gather_tensors(Batch& batch) const;
  Chunk decode(Chunk chunk) const;
  void try_to_prepare(Example& example) const;
  void count(const Example& example);

  LoaderSettings settings_;
  SkipLog& skips_;
  int64_t set_size_;
  bool is_endless_;
  std::unique_ptr<SampleReader> reader_;
  bool read_all_ = false;
  bool has_given_ = false;
  int64_t tried_ = 0;
  int64_t failed_ = 0;
  std::deque<Example> ready_;
  std::deque<std::future<Chunk>> pending_;
};

// Decodes and crops the sample's picture, and draws and encodes its caption. An InputError gives
// the reason to skip it.
void prepare_example(Example& example, const LoaderSettings& settings);

}  // namespace dalle
