#include "dalle/data/token_cache.h"

#include <sys/mman.h>

#include "dalle/checkpoint/safetensors.h"
#include "dalle/core/random.h"
#include "format.h"

namespace dalle {

TokenCache::TokenCache(const std::filesystem::path& folder) : folder_(folder) {
  const cache::Header header = cache::Header::read(folder);
  if (!header.finished) {
    throw InputError("the token cache ", folder, " is unfinished. Run its 'dalle encode' again.");
  }
  recipe_ = header.recipe;
  const torch::Tensor offsets = map_file(folder / cache::kOffsetsName);
  records_ = map_file(folder / cache::kRecordsName);
  constexpr int64_t kOffsetBytes = sizeof(int64_t);
  if (header.samples < 0 || offsets.numel() % kOffsetBytes != 0 ||
      offsets.numel() / kOffsetBytes - 1 != header.samples ||
      records_.numel() != header.record_bytes) {
    throw InputError("the token cache ", folder, " is cut short. Copy or encode it again.");
  }
  offsets_ = offsets.view(torch::kLong);
}

void TokenCache::require_made_by(const ImageTokenizer& tokenizer) const {
  if (const std::string given = image_tokenizer_fingerprint(tokenizer);
      given != recipe_.image_tokenizer) {
    throw InputError("the token cache ", folder_, " was made by the image tokenizer ",
                     recipe_.image_tokenizer, ", and this one is ", given,
                     ". Use that one, or encode again.");
  }
}

Sample TokenCache::at(int64_t index) const {
  // Pages that were read stay in the system's cache, but need not count as this process's memory.
  constexpr int64_t kReadsBetweenReleases = 64;
  if (++reads_ % kReadsBetweenReleases == 0) {
    madvise(offsets_.data_ptr(), offsets_.nbytes(), MADV_DONTNEED);
    madvise(records_.data_ptr(), records_.nbytes(), MADV_DONTNEED);
  }
  const auto* offset = offsets_.const_data_ptr<int64_t>() + index;
  if (0 <= offset[0] && offset[0] <= offset[1] && offset[1] <= records_.numel()) {
    if (auto sample = cache::unpack_record(
            raw_bytes(records_).substr(offset[0], offset[1] - offset[0]), recipe_)) {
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
