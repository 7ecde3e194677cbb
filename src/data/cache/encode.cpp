#include "dalle/core/files.h"
#include "dalle/core/log.h"
#include "dalle/core/progress.h"
#include "dalle/core/stop_signal.h"
#include "dalle/data/pixels.h"
#include "format.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;
using cache::Header;

constexpr double kSecondsBetweenCommits = 10;

// The header to go on from, or a new one.
Header starting_header(const CacheRecipe& recipe, const EncodeJob& job) {
  const fs::path& folder = job.folder;
  if (!is_token_cache(folder)) {
    if (fs::exists(folder / cache::kRecordsName) || fs::exists(folder / cache::kOffsetsName)) {
      throw InputError(folder,
                       " has files that a token cache would overwrite. Choose another folder.");
    }
    return {.recipe = recipe};
  }
  Header header = Header::read(folder);
  OptionValues wanted = stored_values(recipe);
  for (const auto& [name, value] : stored_values(header.recipe)) {
    if (wanted[name] != value) {
      if (!job.replaces_another) {
        throw InputError(folder, " holds a token cache with another ", name,
                         ". Delete it, or choose another folder.");
      }
      return {.recipe = recipe};
    }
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

  // `tokens` is [batch * crops, cells].
  void add(Batch batch, const torch::Tensor& tokens) {
    const torch::Tensor rows =
        tokens.to(torch::kCPU, torch::kInt).reshape({batch.size(), -1}).contiguous();
    const auto* first = rows.const_data_ptr<int32_t>();
    for (Example& example : batch.examples) {
      example.sample.tokens.assign(first, first + rows.size(1));
      first += rows.size(1);
      const std::string record = cache::pack_record(example.sample, header_.recipe);
      records_.append(record);
      header_.record_bytes += std::ssize(record);
      ++header_.samples;
      append_offset();
    }
    header_.next = batch.next();
  }

  void commit(bool finished) {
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

}  // namespace

void encode_token_cache(const DataSet& source, ImageTokenizer& tokenizer, const EncodeJob& job,
                        SkipLog& skips) {
  require_writable_folder(job.folder);
  const FileLock lock(job.folder / ".lock");
  if (lock.held_elsewhere()) {
    throw InputError("another process is writing the token cache ", job.folder);
  }
  const ImageGeometry geometry = tokenizer.geometry();
  LoaderSettings loading = job.loading;
  loading.image_size = geometry.image_size;
  loading.channels = geometry.channels;
  loading.min_crop_area = loading.crops > 1 ? loading.min_crop_area : 1;
  const Header start =
      starting_header({.image_tokenizer = image_tokenizer_fingerprint(tokenizer),
                       .source = concat(std::hex, source.fingerprint()),
                       .cells = geometry.grid.cells(),
                       .codebook_size = geometry.codebook_size,
                       .crops = loading.crops,
                       .min_crop_area = loading.min_crop_area,
                       .seed = loading.min_crop_area < 1 ? static_cast<int64_t>(loading.seed) : 0},
                      job);
  if (start.finished) {
    log::info(concat(job.folder, " is already encoded"));
    return;
  }

  log::info(concat("Encoding pictures into ", job.folder, ", ", loading.batch_size,
                   " at a time, with ", loading.workers, " workers",
                   start.samples > 0 ? concat(", from sample ", start.samples) : ""));
  const StopSignal stop_signal;
  Loader loader(source, {.start = start.next}, loading, skips);
  start.write(job.folder);  // first, so that it never claims more than the other files hold
  Writer writer(job.folder, start);
  Progress progress({.unit = "picture", .first = start.next.item, .last = source.size()});
  try {
    Stopwatch since_commit;
    while (std::optional<Batch> batch = loader.next()) {
      std::vector<torch::Tensor> tokens;
      for (const torch::Tensor& crops : batch->images.split(loading.batch_size)) {
        tokens.push_back(tokenizer.encode(to_pixels(crops, job.device)));
      }
      writer.add(std::move(*batch), torch::cat(tokens));
      progress.advance(writer.header().next.item);
      StopSignal::check();
      if (since_commit.seconds() > kSecondsBetweenCommits) {
        writer.commit(/*finished=*/false);
        progress.report(writer.header().next.item, "");
        since_commit = {};
      }
    }
  } catch (const Interrupted&) {
    writer.commit(/*finished=*/false);
    throw;
  } catch (const InputError&) {
    writer.commit(/*finished=*/false);  // the source may come back
    throw;
  }
  if (writer.header().samples == 0) {
    throw InputError("no picture can be read: ", skips.summary());
  }
  writer.commit(/*finished=*/true);
  progress.finish(source.size());
}

}  // namespace dalle
