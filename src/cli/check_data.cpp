#include "dalle/core/log.h"
#include "dalle/core/progress.h"
#include "dalle/core/random.h"
#include "dalle/data/folder.h"
#include "dalle/image/codec.h"
#include "dalle/image/grid.h"
#include "dalle/image/transform.h"
#include "dalle/text/byte_bpe.h"
#include "data_flags.h"
#include "parse.h"

namespace dalle::cli {
namespace {

namespace fs = std::filesystem;

struct CheckDataOptions {
  DataFlags data;
  fs::path image_folder;
  TextTokenizerOptions text_tokenizer;
  int64_t text_seq_len = TransformerOptions().text_seq_len;
  bool truncate_captions = false;
  fs::path output_dir = ".";
  fs::path dump;

  void declare(OptionSet& options) {
    data.declare(options);
    options.add("image_folder", image_folder,
                "Instead, pictures without captions, as for train_vae");
    options.add("text_seq_len", text_seq_len, {1, 8192}, "Count the captions with more tokens");
    options.add("truncate_captions", truncate_captions, "Do not count them");
    text_tokenizer.declare(options);
    options.begin_group("Output", Lifetime::kInvocation);
    options.add("output_dir", output_dir,
                "Gets logs/check_data/, with the contact sheet and skipped.jsonl");
    options.add("dump", dump,
                "A new or empty folder, for every sample uncropped as N.png and N.txt");
  }
};

// A fair draw from a stream of unknown length, cropped as training would.
class ContactSheet {
 public:
  explicit ContactSheet(double min_crop_area) : min_crop_area_(min_crop_area) {}

  void offer(const Example& example) {
    const int64_t place = seen_ < kPictures ? seen_ : random_.below(seen_ + 1);
    ++seen_;
    if (place < kPictures && !example.crops.empty()) {
      entries_.resize(std::max<size_t>(entries_.size(), place + 1));
      const SquareCrop crop = SquareCrop::draw(min_crop_area_, random_);
      entries_[place] = {.label = example.sample.captions.empty()
                                      ? fs::path(example.sample.name).filename().native()
                                      : example.sample.captions[0],
                         .images = {crop_and_resize(example.crops[0], crop, kSide)}};
    }
  }

  void write(const fs::path& path) const {
    if (!entries_.empty()) {
      write_png(path, make_labelled_grid(entries_, /*columns=*/8));
      std::cout << "Contact sheet: " << path << '\n';
    }
  }

 private:
  static constexpr int64_t kPictures = 48;
  static constexpr int kSide = 128;

  double min_crop_area_;
  RandomStream random_{0, "contact sheet"};
  int64_t seen_ = 0;
  std::vector<LabelledImages> entries_;
};

class CaptionLengths {
 public:
  void add(int64_t length) {
    ++counts_[length];
    ++total_;
  }

  void print(const CheckDataOptions& options) const {
    if (total_ == 0) {
      return;
    }
    std::cout << "Captions: " << total_ << ", of " << at_share(0) << " to " << at_share(1)
              << " tokens; half have at most " << at_share(0.5) << ", and 95% at most "
              << at_share(0.95) << '\n';
    int64_t cut = 0;
    for (auto entry = counts_.upper_bound(options.text_seq_len); entry != counts_.end(); ++entry) {
      cut += entry->second;
    }
    if (!options.truncate_captions) {
      std::cout << "Longer than --text_seq_len " << options.text_seq_len << ": " << cut << '\n';
    }
  }

 private:
  int64_t at_share(double share) const {
    int64_t so_far = 0;
    for (const auto& [length, count] : counts_) {
      so_far += count;
      if (static_cast<double>(so_far) >= share * static_cast<double>(total_)) {
        return length;
      }
    }
    return 0;
  }

  std::map<int64_t, int64_t> counts_;
  int64_t total_ = 0;
};

// Empty if it cannot be made: data is often checked from within a read-only folder.
fs::path prepare_logs(const fs::path& output_dir) {
  fs::path logs = output_dir / "logs/check_data";
  try {
    require_writable_folder(logs);
  } catch (const InputError& error) {
    log::warn(concat("no contact sheet without another --output_dir: ", error.what()));
    return {};
  }
  write_file(logs / kLogsMarker, "");
  fs::remove(logs / "skipped.jsonl");
  return logs;
}

void prepare_dump(const fs::path& folder) {
  if (!folder.empty()) {
    require_writable_folder(folder);
    if (!fs::is_empty(folder)) {
      throw InputError(folder,
                       " is not empty, and its files could be overwritten. Choose another --dump.");
    }
  }
}

void dump(const Example& example, const fs::path& stem) {
  if (!example.crops.empty()) {
    write_png(concat(stem.native(), ".png"), example.crops[0]);
  }
  if (!example.sample.captions.empty()) {
    write_file(concat(stem.native(), ".txt"), join(example.sample.captions, "\n"));
  }
}

void check_data(const CheckDataOptions& options) {
  constexpr int64_t kSamplesPerThread = 4;
  prepare_dump(options.dump);
  std::shared_ptr<const TextTokenizer> tokenizer = chosen_text_tokenizer(options.text_tokenizer);
  const fs::path logs = prepare_logs(options.output_dir);
  // The verdict waits until everything has been named.
  SkipLog skips({.file = logs.empty() ? logs : logs / "skipped.jsonl",
                 .most_warnings = std::numeric_limits<int64_t>::max(),
                 .max_share = 1});
  const DataSplit data =
      options.image_folder.empty()
          ? options.data.open(skips)
          : open_source({.path = options.image_folder, .options = options.data.source}, skips);
  if (!tokenizer) {
    const std::vector<std::string> captions = data.training->some_captions();
    tokenizer = std::make_shared<ByteBpe>(
        learn_byte_bpe({captions.begin(), captions.end()}, CaptionOptions().num_text_tokens));
  }

  log::info(concat("Reading ", data.training->size(), " samples with ", options.data.num_workers,
                   " workers"));
  Loader loader(*data.training, {},
                {.batch_size = kSamplesPerThread, .workers = options.data.num_workers}, skips);
  Progress progress({.unit = "sample", .last = data.training->size()});
  ContactSheet sheet(options.data.random_resize_crop_lower_ratio);
  CaptionLengths lengths;
  int64_t usable = 0;
  for (; const std::optional<Example> example = loader.next_example(); ++usable) {
    sheet.offer(*example);
    for (const std::string& caption : example->sample.captions) {
      lengths.add(std::ssize(tokenizer->encode(caption)));
    }
    if (!options.dump.empty()) {
      dump(*example, options.dump / std::to_string(usable));
    }
    progress.advance(example->next.item);
  }
  progress.finish(data.training->size());

  std::cout << "Usable samples: " << usable << "\nSkipped: " << skips.count()
            << (skips.count() > 0 ? ": " : "") << skips.summary() << '\n';
  lengths.print(options);
  if (!logs.empty()) {
    sheet.write(logs / "contact_sheet.png");
  }
  const auto all = static_cast<double>(usable + skips.count());
  if (usable == 0 || static_cast<double>(skips.count()) > options.data.source.max_skipped * all) {
    throw InputError(
        "training would stop: more of the samples are unusable than --max_skipped allows");
  }
}

}  // namespace

int check_data_command(const Arguments& arguments) {
  const auto options = parse<CheckDataOptions>(
      {.name = "dalle check_data",
       .summary = "Reads every sample as training would, and names each that it would skip.",
       .example = "dalle check_data --image_text_folder shards --wds jpg,txt",
       .config_section = "dalle",
       .unused_config_keys = DataFlags::train_dalle_keys()},
      arguments);
  if (options) {
    check_data(*options);
  }
  return 0;
}

}  // namespace dalle::cli
