#include "dalle/data/source.h"

#include <algorithm>
#include <cmath>

#include "dalle/core/random.h"
#include "dalle/data/folder.h"

namespace dalle {
namespace {

// Rounded up. The margin keeps 0.07 * 100, which is a little over 7 in binary, from becoming 8.
int64_t count_held_out(const SourceRequest& request, int64_t size) {
  return static_cast<int64_t>(
      std::ceil(request.validation_fraction * static_cast<double>(size) - 1e-9));
}

// A stretch of a set, after one fixed shuffle of the whole.
class Portion final : public IndexedSet {
 public:
  Portion(std::shared_ptr<const IndexedSet> whole, uint64_t key, int64_t first, int64_t size)
      : whole_(std::move(whole)), key_(key), first_(first), size_(size) {}

  int64_t size() const override { return size_; }
  Sample at(int64_t index) const override {
    return whole_->at(shuffled_index(first_ + index, whole_->size(), key_));
  }
  uint64_t fingerprint() const override {
    return derive_seed(whole_->fingerprint() ^ key_, concat(first_), size_);
  }

 private:
  std::shared_ptr<const IndexedSet> whole_;
  uint64_t key_;
  int64_t first_;
  int64_t size_;
};

DataSplit open_cache(const SourceRequest& request) {
  if (!request.captioned) {
    throw InputError(request.path, " is a token cache, and pictures are needed here");
  }
  const auto cache = std::make_shared<TokenCache>(request.path);
  const int64_t held = count_held_out(request, cache->size());
  const uint64_t key = derive_seed(request.seed, "validation");
  DataSplit data{.training = cache,
                 .validation = std::make_shared<Portion>(cache, key, 0, held),
                 .population = cache->size(),
                 .cache = cache};
  if (held > 0) {
    data.training = std::make_shared<Portion>(cache, key, held, cache->size() - held);
  }
  return data;
}

std::vector<std::string> field_names(std::string_view list) {
  std::vector<std::string> names = split(ascii_lower(list), ";");
  for (std::string& name : names) {
    name.erase(0, name.starts_with('.') ? 1 : 0);
  }
  return names;
}

DataSplit open_shards(const SourceRequest& request, SkipLog& skips) {
  const SourceOptions& options = request.options;
  if (options.wds.size() > 2 || (request.captioned && options.wds.size() < 2)) {
    throw InputError("--wds: expected the picture's field and the caption's, such as jpg,txt");
  }
  if (!options.captions.empty()) {
    throw InputError("--wds and --captions both say where the captions are. Keep one.");
  }
  const auto shards = std::make_shared<ShardSet>(
      list_shards(request.path, skips),
      ShardSettings{.image_fields = field_names(options.wds[0]),
                    .caption_fields = field_names(request.captioned ? options.wds[1] : ""),
                    .columns = {.caption = options.caption_column},
                    .shuffle_buffer = options.shuffle_buffer,
                    .http = {.timeout = options.http_timeout, .retries = options.http_retries},
                    .validation_fraction = request.validation_fraction,
                    .seed = request.seed},
      skips);
  const int64_t seen = shards->surveyed() + skips.count();
  skips.require_few(skips.count(), seen);
  return {.training = shards,
          .validation = std::make_shared<ListedSet>(shards->take_held_out()),
          .population = shards->size_is_exact() ? seen : int64_t{1} << 62,
          .streamed = true};
}

DataSplit open_listed(const SourceRequest& request, SkipLog& skips) {
  const SourceOptions& options = request.options;
  if (looks_like_shards(request.path)) {
    throw InputError(
        request.path,
        " is not a folder. For WebDataset shards, add --wds jpg,txt; for a table, use --captions.");
  }
  const int64_t skipped_before = skips.count();
  std::vector<Sample> samples =
      options.captions.empty()
          ? scan_folder(request.path, request.captioned, skips)
          : read_caption_table(
                {.file = options.captions,
                 .folder = request.path,
                 .columns = {.image = options.image_column, .caption = options.caption_column}},
                skips);
  const int64_t skipped = skips.count() - skipped_before;
  if (samples.empty() && skipped == 0 && !options.captions.empty()) {
    throw InputError(options.captions, " has a header and no rows");
  }
  if (samples.empty() && skipped == 0) {
    throw InputError("found no pictures (.jpg, .png, .webp, .bmp or .gif) in ", request.path,
                     ". For WebDataset shards, add --wds jpg,txt.");
  }
  if (samples.empty()) {
    throw InputError("none of the ", skipped, " samples in ", request.path,
                     " is usable: ", skips.summary());
  }
  const int64_t population = std::ssize(samples) + skipped;
  skips.require_few(skipped, population);

  const size_t root_length = (request.path / "").native().size();
  std::vector<std::pair<uint64_t, size_t>> ranking;
  ranking.reserve(samples.size());
  for (const Sample& sample : samples) {
    const std::string_view name =
        std::string_view(sample.name).substr(std::min(root_length, sample.name.size()));
    ranking.emplace_back(derive_seed(request.seed, name), ranking.size());
  }
  const int64_t held = count_held_out(request, std::ssize(samples));
  std::ranges::partial_sort(ranking, ranking.begin() + held);
  std::vector<Sample> validation;
  validation.reserve(held);
  for (int64_t rank = 0; rank < held; ++rank) {
    validation.push_back(std::exchange(samples[ranking[rank].second], {}));
  }
  std::erase_if(samples, [](const Sample& sample) { return sample.name.empty(); });
  return {.training = std::make_shared<ListedSet>(std::move(samples)),
          .validation = std::make_shared<ListedSet>(std::move(validation)),
          .population = population};
}

}  // namespace

void SourceOptions::declare(OptionSet& options) {
  options.begin_group("Data", Lifetime::kInvocation);
  options.add("wds", wds, "Read WebDataset shards, with these picture and caption fields: jpg,txt");
  options.add("captions", captions,
              "A table of pictures and captions: COCO JSON, JSON Lines, CSV or TSV");
  options.add("image_column", image_column, "Its column of file names, if that has no usual name");
  options.add("caption_column", caption_column, "Its column of captions, likewise");
  options.add("max_skipped", max_skipped, {0, 1},
              "Stop if a larger share of the samples is unusable");
  options.add("http_timeout", http_timeout, {0.01, 3600},
              "Seconds that a shard's server may be silent");
  options.add("http_retries", http_retries, {0, 1000},
              "Failures in a row before a shard is skipped");
}

DataSplit open_source(const SourceRequest& request, SkipLog& skips) {
  if (is_token_cache(request.path)) {
    return open_cache(request);
  }
  return request.options.wds.empty() ? open_listed(request, skips) : open_shards(request, skips);
}

}  // namespace dalle
