#pragma once

#include "data/token_cache.h"

// What the cache's reader and its writer agree on.
namespace dalle::cache {

constexpr const char* kHeaderName = "token_cache.json";
constexpr const char* kOffsetsName = "offsets.bin";
constexpr const char* kRecordsName = "records.bin";
constexpr int64_t kOffsetBytes = sizeof(int64_t);

// The one file that is replaced and not appended to. It says how much of the other two counts.
struct Header {
  // Version 2 is for a cache with aspect buckets.
  static constexpr int kFormatVersion = 1;
  static constexpr int kBucketsVersion = 2;

  CacheRecipe recipe;
  int64_t samples = 0;
  int64_t record_bytes = 0;
  bool finished = false;
  Cursor next;            // in the source
  bool has_gaps = false;  // a sample or a shard was skipped

  static Header read(const fs::path& folder);
  void write(const fs::path& folder) const;
  // Whether the other two files hold what it counts, and if it is finished, no more.
  bool is_backed_in(const fs::path& folder) const;
};

std::string pack_record(const Sample& sample, const CacheRecipe& recipe);
// Nothing if it is damaged.
std::optional<Sample> unpack_record(std::string_view record, const CacheRecipe& recipe);

// For a finished cache that lacks some of its source's samples.
// Those samples, in one pass over both.
ListedSet missing_samples(const IndexedSet& source, const TokenCache& cache);

// The source, with tokens in place of each picture that the cache holds. Both must outlive it.
std::unique_ptr<DataSet> with_cached_tokens(const DataSet& source, const TokenCache& cache);

}  // namespace dalle::cache
