#include "data/cache/format.h"

#include <nlohmann/json.hpp>

#include <cstring>

#include "checkpoint/safetensors.h"
#include "core/files.h"
#include "core/random.h"

namespace dalle {

void CacheRecipe::declare(OptionSet& options) {
  options.begin_group("", Lifetime::kFixed);
  options.add("image_tokenizer", image_tokenizer, "");
  options.add("source", source, "");
  options.add("cells", cells, {1, 1 << 24}, "");
  options.add("codebook_size", codebook_size, {1, 1 << 20}, "");
  options.add("crops", crops, {1, 2048}, "");
  options.add("random_resize_crop_lower_ratio", min_crop_area, {0, 1}, "");
  options.add("seed", seed, {0, std::numeric_limits<int64_t>::max()}, "");
  options.add_choice("fit", fit, {{"crop", Fit::kCrop}, {"pad", Fit::kPad}}, "");
  options.add("aspect_buckets", bucket_grids, {1, 1 << 12}, "");
  options.add("random_flip", random_flip, "");
}

void CacheRecipe::set_grids(const std::vector<Grid>& by_bucket) {
  cells = by_bucket.at(0).cells();
  bucket_grids.clear();
  for (size_t bucket = 0; by_bucket.size() > 1 && bucket < by_bucket.size(); ++bucket) {
    bucket_grids.insert(bucket_grids.end(), {by_bucket[bucket].height, by_bucket[bucket].width});
  }
}

// Not of every setting: one that a later release adds must not disown older caches.
std::string image_tokenizer_fingerprint(const ImageTokenizer& tokenizer) {
  const ImageSize size = tokenizer.geometry().size();
  uint64_t hash = derive_seed(0, tokenizer.settings()["black_level"], size.height);
  hash = size.is_square() ? hash : derive_seed(hash, "width", size.width);
  std::map<std::string, Tensor> weights;
  for (const auto& item : tokenizer.named_parameters()) {
    weights[item.key()] = item.value();
  }
  for (const auto& [name, weight] : weights) {
    hash = derive_seed(hash, raw_bytes(weight.detach().cpu().contiguous()));
  }
  return concat(tokenizer.type(), "-", std::hex, hash);
}

bool is_token_cache(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / cache::kHeaderName, unreadable);
}

namespace cache {
namespace {

using nlohmann::json;

constexpr size_t kChecksumBytes = sizeof(uint64_t);

size_t token_bytes(const CacheRecipe& recipe) {
  return recipe.codebook_size <= 1 << 16 ? 2 : 4;
}

}  // namespace

Header Header::read(const fs::path& folder) {
  const std::string text = read_file(folder / kHeaderName, 1 << 16);
  try {
    if (const json file = json::parse(text); file.at("format_version") == kFormatVersion ||
                                             file.at("format_version") == kBucketsVersion) {
      return {.recipe = options_from<CacheRecipe>(file.at("recipe")),
              .samples = file.at("samples"),
              .record_bytes = file.at("record_bytes"),
              .finished = file.at("finished"),
              .next = options_from<Cursor>(file.at("next")),
              .has_gaps = file.value("has_gaps", false)};
    }
  } catch (const std::exception&) {
    throw InputError(folder / kHeaderName, " is damaged. Delete the folder, and encode again.");
  }
  throw InputError(folder, " is a token cache of a newer format. Update dalle-cpp.");
}

void Header::write(const fs::path& folder) const {
  AtomicFile file(folder / kHeaderName, Durability::kSynced);
  file.write(json{
      {"format_version", recipe.bucket_grids.empty() ? kFormatVersion : kBucketsVersion},
      {"recipe", stored_values(recipe)},
      {"samples", samples},
      {"record_bytes", record_bytes},
      {"finished", finished},
      {"next", stored_values(next)},
      {"has_gaps",
       has_gaps}}.dump(2));
  file.commit();
}

bool Header::is_backed_in(const fs::path& folder) const {
  const auto holds = [&](const char* name, double bytes) {
    std::error_code missing;
    const auto size = static_cast<double>(fs::file_size(folder / name, missing));
    return !missing && (finished ? size == bytes : size >= bytes);
  };
  return samples >= 0 && holds(kRecordsName, static_cast<double>(record_bytes)) &&
         holds(kOffsetsName, (static_cast<double>(samples) + 1) * kOffsetBytes);
}

std::string pack_record(const Sample& sample, const CacheRecipe& recipe) {
  std::string body(recipe.bucket_grids.empty() ? 0 : 1, static_cast<char>(sample.bucket));
  for (const int32_t& token : sample.tokens) {
    body.append(reinterpret_cast<const char*>(&token), token_bytes(recipe));
  }
  body.append(sample.name).append(1, '\0').append(join(sample.captions, "\n"));
  const uint64_t checksum = derive_seed(0, body);
  return std::string(reinterpret_cast<const char*>(&checksum), kChecksumBytes) + body;
}

std::optional<Sample> unpack_record(std::string_view record, const CacheRecipe& recipe) {
  if (record.size() <= kChecksumBytes) {
    return std::nullopt;
  }
  std::string_view body = record.substr(kChecksumBytes);
  const uint64_t checksum = derive_seed(0, body);
  const std::vector<int64_t>& grids = recipe.bucket_grids;
  const size_t bucket = grids.empty() ? 0 : static_cast<uint8_t>(body[0]);
  if (std::memcmp(&checksum, record.data(), kChecksumBytes) != 0 ||
      (bucket > 0 && bucket >= grids.size() / 2)) {
    return std::nullopt;
  }
  body.remove_prefix(grids.empty() ? 0 : 1);
  const size_t width = token_bytes(recipe);
  const size_t count =
      (bucket == 0 ? recipe.cells : grids[2 * bucket] * grids[2 * bucket + 1]) * recipe.crops;
  const std::string_view text = body.substr(std::min(count * width, body.size()));
  const size_t name_end = text.find('\0');
  if (name_end == std::string_view::npos) {
    return std::nullopt;
  }
  Sample sample{.name = std::string(text.substr(0, name_end)),
                .captions = split(text.substr(name_end + 1), "\n"),
                .tokens = std::vector<int32_t>(count),
                .bucket = static_cast<int>(bucket)};
  for (size_t index = 0; index < count; ++index) {
    std::memcpy(&sample.tokens[index], &body[index * width], width);
  }
  return sample;
}

}  // namespace cache
}  // namespace dalle
