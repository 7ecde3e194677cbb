#pragma once

#include "dalle/data/shard_set.h"
#include "dalle/data/token_cache.h"

namespace dalle {

// How to read a source, for every command that reads one.
struct SourceOptions {
  std::vector<std::string> wds;
  std::filesystem::path captions;
  std::string image_column;
  std::string caption_column;
  double max_skipped = 0.5;
  int64_t shuffle_buffer = 1000;  // only the trainers shuffle, so they declare it
  double http_timeout = 30;
  int64_t http_retries = 4;

  void declare(OptionSet& options);
};

struct SourceRequest {
  std::filesystem::path path;  // a folder, shards or a token cache
  SourceOptions options;
  bool captioned = false;
  double validation_fraction = 0;
  uint64_t seed = 0;
};

struct DataSplit {
  std::shared_ptr<const DataSet> training;
  std::shared_ptr<const DataSet> validation;
  // Usable or not, for LoaderSettings. Very large when it is not known.
  int64_t population = 0;
  // Set when the samples are tokens.
  std::shared_ptr<const TokenCache> cache;
  bool streamed = false;
};

// Opens the source and holds out the validation samples. Those of a folder, a table or shards are
// chosen by their names, so adding files later moves hardly any across. An InputError if no sample,
// or too few, can be used. `skips` must outlive the result.
DataSplit open_source(const SourceRequest& request, SkipLog& skips);

}  // namespace dalle
