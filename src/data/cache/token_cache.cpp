#include "data/token_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/random.h"
#include "data/cache/format.h"

namespace dalle {
namespace {

int open_to_read(const fs::path& path) {
  return open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

// In tokens, without the first.
std::string describe_buckets(const CacheRecipe& recipe) {
  std::vector<std::string> ratios;
  for (size_t index = 2; index + 1 < recipe.bucket_grids.size(); index += 2) {
    ratios.push_back(concat(recipe.bucket_grids[index + 1], ":", recipe.bucket_grids[index]));
  }
  return ratios.empty() ? "none" : "about " + join(ratios, ",");
}

}  // namespace

TokenCache::TokenCache(const fs::path& folder)
    : folder_(folder),
      offsets_(open_to_read(folder / cache::kOffsetsName)),
      records_(open_to_read(folder / cache::kRecordsName)) {
  const int open_error = errno;
  const cache::Header header = cache::Header::read(folder);
  if (!header.finished) {
    throw InputError("the token cache ", folder, " is unfinished. Run its 'dalle encode' again.");
  }
  if (!header.is_backed_in(folder)) {
    throw InputError("the token cache ", folder, " is truncated. Copy or encode it again.");
  }
  if (offsets_.get() < 0 || records_.get() < 0) {
    throw InputError("cannot read the token cache ", folder, ": ",
                     std::generic_category().message(open_error));
  }
  recipe_ = header.recipe;
  size_ = header.samples;
  record_bytes_ = header.record_bytes;
}

void TokenCache::require_made_by(const ImageTokenizer& tokenizer) const {
  if (const std::string given = image_tokenizer_fingerprint(tokenizer);
      given != recipe_.image_tokenizer) {
    throw InputError("the token cache ", folder_, " was made by the image tokenizer ",
                     recipe_.image_tokenizer, ", and this one is ", given,
                     ". Use that one, at the same --image_size, or encode again.");
  }
}

void TokenCache::require_grids(const std::vector<Grid>& by_bucket) const {
  CacheRecipe wanted;
  wanted.set_grids(by_bucket);
  if (wanted.bucket_grids != recipe_.bucket_grids) {
    throw InputError("the token cache ", folder_,
                     " and the model have different --aspect_buckets: ", describe_buckets(recipe_),
                     " against ", describe_buckets(wanted),
                     ". Give both the same ratios, in the same order.");
  }
}

Sample TokenCache::at(int64_t index) const {
  const auto read = [&](const FileDescriptor& file, int64_t first, int64_t count) {
    std::string bytes(count, '\0');
    if (const ssize_t got = pread(file.get(), bytes.data(), count, first); got != count) {
      throw InputError("the token cache ", folder_,
                       got < 0 ? " cannot be read: " + std::generic_category().message(errno)
                               : " was truncated while in use",
                       ". Run the same command with --resume, after its 'dalle encode' if that "
                       "wrote the cache.");
    }
    return bytes;
  };
  std::array<int64_t, 2> offset{};
  std::memcpy(offset.data(), read(offsets_, index * cache::kOffsetBytes, sizeof offset).data(),
              sizeof offset);
  if (0 <= offset[0] && offset[0] <= offset[1] && offset[1] <= record_bytes_) {
    if (auto sample =
            cache::unpack_record(read(records_, offset[0], offset[1] - offset[0]), recipe_)) {
      return std::move(*sample);
    }
  }
  return {.name = concat(folder_.native(), ", record ", index),
          .fault = "damaged in the token cache"};
}

uint64_t TokenCache::fingerprint() const {
  return derive_seed(0, recipe_.source);
}

}  // namespace dalle
