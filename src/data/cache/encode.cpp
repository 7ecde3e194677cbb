#include <ranges>

#include "core/files.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/stop_signal.h"
#include "data/cache/format.h"
#include "data/pixels.h"
#include "models/aspect_buckets.h"

namespace dalle {
namespace {

using cache::Header;

constexpr double kSecondsBetweenCommits = 10;
constexpr const char* kWorkName = ".partial";  // a folder, while gaps are being filled

// The header to resume from, or a new one.
Header starting_header(const CacheRecipe& recipe, const EncodeJob& job) {
  const fs::path& folder = job.folder;
  if (!is_token_cache(folder)) {
    if (!job.replaces_another &&
        (fs::exists(folder / cache::kRecordsName) || fs::exists(folder / cache::kOffsetsName))) {
      throw InputError(folder,
                       " has files that a token cache would overwrite. Choose another folder.");
    }
    return {.recipe = recipe};
  }
  Header header;
  try {
    header = Header::read(folder);
  } catch (const InputError&) {
    if (!job.replaces_another) {
      throw;
    }
  }
  OptionValues wanted = stored_values(recipe);
  OptionValues found = stored_values(header.recipe);
  for (const std::string& name : declared(header.recipe).names()) {
    // Flips double the crops, and are then the cause to name.
    if (wanted[name] != found[name] &&
        (name != "crops" || recipe.random_flip == header.recipe.random_flip)) {
      if (!job.replaces_another) {
        throw InputError(folder, " holds a token cache with another ", name,
                         ". Delete it, or choose another folder.");
      }
      return {.recipe = recipe};
    }
  }
  if (header.samples > 0 && !header.is_backed_in(folder)) {
    log::warn(concat("the token cache ", folder, " is truncated, and is encoded again"));
    return {.recipe = recipe};
  }
  return header;
}

class Writer {
 public:
  Writer(fs::path folder, Header header)
      : folder_(std::move(folder)),
        header_(std::move(header)),
        records_(folder_ / cache::kRecordsName, header_.record_bytes),
        offsets_(folder_ / cache::kOffsetsName, header_.samples * sizeof(int64_t)) {
    append_offset();
  }

  void add(const Example& example) {
    const std::string record = cache::pack_record(example.sample, header_.recipe);
    records_.append(record);
    header_.record_bytes += std::ssize(record);
    ++header_.samples;
    append_offset();
    header_.next = example.next;
  }

  void commit(bool finished, bool has_gaps) {
    header_.has_gaps = header_.has_gaps || has_gaps;
    records_.sync();
    offsets_.sync();
    header_.finished = finished;
    header_.write(folder_);
  }

  const Header& header() const { return header_; }

 private:
  void append_offset() {
    offsets_.append({reinterpret_cast<const char*>(&header_.record_bytes), sizeof(int64_t)});
  }

  fs::path folder_;
  Header header_;
  GrowingFile records_;
  GrowingFile offsets_;
};

class Encoder {
 public:
  Encoder(ImageTokenizer& tokenizer, const EncodeJob& job, SkipLog& skips)
      : tokenizer_(tokenizer),
        job_(job),
        loading_(job.loading),
        skips_(skips),
        grids_(bucket_grids(tokenizer.geometry().grid, job.aspect_buckets)) {
    loading_.set_sizes(bucket_sizes(tokenizer.geometry(), grids_));
    loading_.channels = tokenizer.geometry().channels;
    loading_.random_flip = false;
    loading_.cells = 0;  // so that tokens keep all their crops
    loading_.min_crop_area = loading_.crops > 1 ? loading_.min_crop_area : 1;
  }

  CacheRecipe recipe_for(const DataSet& source) const {
    CacheRecipe recipe{.image_tokenizer = image_tokenizer_fingerprint(tokenizer_),
                       .source = concat(std::hex, source.fingerprint()),
                       .codebook_size = tokenizer_.geometry().codebook_size,
                       .crops = loading_.crops * (job_.loading.random_flip ? 2 : 1),
                       .min_crop_area = loading_.min_crop_area,
                       .seed = loading_.min_crop_area < 1 ? static_cast<int64_t>(loading_.seed) : 0,
                       .fit = loading_.fit,
                       .random_flip = job_.loading.random_flip};
    recipe.set_grids(grids_);
    return recipe;
  }

  // Returns the finished header.
  Header encode(const DataSet& source, const fs::path& folder, const Header& start) const {
    Loader loader(source, {.start = start.next}, loading_, skips_);
    start.write(folder);  // first, so that it never claims more than the other files hold
    Writer writer(folder, start);
    const auto commit = [&](bool finished) { writer.commit(finished, skips_.count() > 0); };
    Progress progress({.unit = "picture", .first = start.next.item, .last = source.size()});
    try {
      Stopwatch since_commit;
      for (std::vector<Example> batch; !(batch = next_encoded(loader)).empty();) {
        for (const Example& example : batch) {
          writer.add(example);
        }
        progress.advance(writer.header().next.item);
        StopSignal::check();
        if (since_commit.seconds() > kSecondsBetweenCommits) {
          commit(/*finished=*/false);
          progress.report(writer.header().next.item, "");
          since_commit = {};
        }
      }
      require_still_there(source, writer.header());
    } catch (const Interrupted&) {
      commit(/*finished=*/false);
      throw;
    } catch (const InputError&) {
      commit(/*finished=*/false);  // the source may come back
      throw;
    }
    commit(/*finished=*/true);
    progress.finish(source.size());
    return writer.header();
  }

  // Writes the cache again with the samples that can be read now, as one pass over them all would
  // have. Only those are encoded.
  void fill_gaps(const DataSet& source, const Header& before) const {
    const fs::path work = job_.folder / kWorkName;
    const TokenCache cache(job_.folder);
    const auto* indexed = dynamic_cast<const IndexedSet*>(&source);
    if (indexed != nullptr && !has_a_new_picture(cache::missing_samples(*indexed, cache))) {
      return;
    }
    const std::unique_ptr<DataSet> samples = cache::with_cached_tokens(source, cache);
    if (indexed == nullptr && !has_a_new_picture(*samples)) {
      return;
    }
    log::info("Some of the samples that it lacks can be read now, and are added");
    fs::create_directory(work);
    if (const Header after = encode(*samples, work, {.recipe = before.recipe});
        after.samples >= before.samples) {
      Header{.recipe = before.recipe}.write(job_.folder);  // a kill must not leave a mixture
      for (const char* name : {cache::kRecordsName, cache::kOffsetsName}) {
        fs::rename(work / name, job_.folder / name);
      }
      after.write(job_.folder);
    }
    fs::remove_all(work);
  }

 private:
  // Empty at the end. Samples that come with tokens keep them.
  std::vector<Example> next_encoded(Loader& loader) const {
    std::vector<Example> batch;
    for (std::optional<Example> example;
         std::ssize(batch) < loading_.batch_size && (example = loader.next_example());) {
      std::vector<Image>& crops = batch.emplace_back(std::move(*example)).crops;
      for (size_t index = 0, count = crops.size(); job_.loading.random_flip && index < count;
           ++index) {
        crops.push_back(mirrored(crops[index]));
      }
    }
    for (int bucket = 0; bucket < std::ssize(grids_); ++bucket) {
      encode_bucket(batch, bucket);
    }
    return batch;
  }

  void encode_bucket(std::vector<Example>& batch, int bucket) const {
    auto examples = batch | std::views::filter([bucket](const Example& example) {
                      return example.sample.bucket == bucket;
                    });
    std::vector<Tensor> crops;
    for (Example& example : examples) {
      for (Image& crop : example.crops) {
        crops.push_back(torch::from_blob(crop.bytes.data(),
                                         {crop.height, crop.width, crop.channels}, torch::kByte));
      }
    }
    if (crops.empty()) {
      return;
    }
    std::vector<Tensor> parts;
    for (const Tensor& some : torch::stack(crops).split(loading_.batch_size)) {
      parts.push_back(tokenizer_.encode_any_size(to_pixels(some, job_.device)).flatten(1));
    }
    const Tensor tokens = torch::cat(parts).to(torch::kCPU, torch::kInt).contiguous();
    const auto* first = tokens.const_data_ptr<int32_t>();
    for (Example& example : examples) {
      if (const int64_t count = std::ssize(example.crops) * tokens.size(1); count > 0) {
        example.sample.tokens.assign(first, first + count);
        first += count;
      }
    }
  }

  bool has_a_new_picture(const DataSet& samples) const {
    Loader loader(samples, {}, loading_, skips_);
    while (const std::optional<Example> example = loader.next_example()) {
      StopSignal::check();
      if (!example->crops.empty()) {
        return true;
      }
    }
    return false;
  }

  void require_still_there(const DataSet& source, const Header& header) const {
    constexpr int64_t kMaxLostOneIn = 100;
    if (header.samples == 0) {
      throw InputError("no picture can be read: ", skips_.summary());
    }
    if (skips_.count() > 0 && (source.size() - header.samples) * kMaxLostOneIn > source.size() &&
        concat(std::hex, source.fingerprint()) != header.recipe.source) {
      throw InputError("files vanished or changed while they were being encoded, and only ",
                       header.samples, " of ", source.size(),
                       " samples were read. Run the same command when they are back.");
    }
  }

  ImageTokenizer& tokenizer_;
  const EncodeJob& job_;
  LoaderSettings loading_;
  SkipLog& skips_;
  std::vector<Grid> grids_;
};

}  // namespace

void encode_token_cache(const DataSet& source, ImageTokenizer& tokenizer, const EncodeJob& job,
                        SkipLog& skips) {
  require_writable_folder(job.folder);
  const FileLock lock(job.folder / ".lock");
  if (lock.held_elsewhere()) {
    throw InputError("another process is writing the token cache ", job.folder);
  }
  fs::remove_all(job.folder / kWorkName);
  const Encoder encoder(tokenizer, job, skips);
  Header header = starting_header(encoder.recipe_for(source), job);
  const bool began_earlier = header.samples > 0;
  const StopSignal stop_signal;
  if (header.finished) {
    log::info(concat(job.folder, " is already encoded"));
  } else {
    log::info(concat("Encoding pictures into ", job.folder, ", ", job.loading.batch_size,
                     " at a time, with ", job.loading.workers, " workers",
                     began_earlier ? concat(", from sample ", header.samples) : ""));
    header = encoder.encode(source, job.folder, header);
  }
  // The size of a stream may be an estimate.
  const bool is_counted = dynamic_cast<const IndexedSet*>(&source) != nullptr;
  if (began_earlier && job.retries_skipped &&
      (is_counted ? header.samples < source.size() : header.has_gaps)) {
    encoder.fill_gaps(source, header);
  }
}

}  // namespace dalle
