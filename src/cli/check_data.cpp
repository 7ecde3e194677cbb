#include <nlohmann/json.hpp>

#include "cli/data_flags.h"
#include "cli/parse.h"
#include "core/log.h"
#include "core/progress.h"
#include "data/folder.h"
#include "data/near_copies.h"
#include "data/summaries.h"
#include "image/codec.h"
#include "logs/run_log.h"
#include "text/byte_bpe.h"

namespace dalle::cli {
namespace {

constexpr const char* kDuplicatesName = "duplicates.jsonl";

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
    options.add(
        "output_dir", output_dir,
        "Folder for logs/check_data/: the contact sheet, skipped.jsonl and duplicates.jsonl");
    options.add("dump", dump,
                "A new or empty folder, for every sample uncropped as N.png and N.txt");
  }
};

void print_lengths(const CaptionLengths& lengths, const CheckDataOptions& options) {
  std::cout << "Captions: " << lengths.count() << ", of " << lengths.at_share(0) << " to "
            << lengths.at_share(1) << " tokens; half have at most " << lengths.at_share(0.5)
            << ", and 95% at most " << lengths.at_share(0.95) << '\n';
  if (!options.truncate_captions) {
    std::cout << "Longer than --text_seq_len " << options.text_seq_len << ": "
              << lengths.count_above(options.text_seq_len) << '\n';
  }
}

// Prints the largest few groups, and writes them all.
void report_copies(const CopyGroups& found, int64_t usable, bool can_drop, const fs::path& logs) {
  constexpr size_t kMaxShown = 3;
  std::string lines;
  const auto report = [&](const CopyGroups::Groups& groups, const char* kind, const char* title) {
    size_t spare = 0;
    for (const std::vector<std::string>& names : groups) {
      spare += names.size() - 1;
      lines += nlohmann::json{{"kind", kind}, {"names", names}}.dump(
                   -1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace) +
               "\n";
    }
    std::cout << title << ": " << spare
              << (spare > 0 ? concat("; pictures that have any: ", groups.size()) : "") << '\n';
    for (size_t index = 0; index < std::min(kMaxShown, groups.size()); ++index) {
      const std::vector<std::string>& names = groups[index];
      std::cout << "  " << fs::path(names[0]) << ", " << fs::path(names[1])
                << (names.size() > 2 ? concat(" and ", names.size() - 2, " more") : "") << '\n';
    }
    return spare;
  };
  const size_t copies = report(found.copies(), "copies", "Exact copies");
  if (copies > 0) {
    std::cout << "  They stay on one side of the validation split"
              << (can_drop ? "; --drop_duplicates drops them\n" : "\n");
  }
  report(found.near_copies(), "near-copies", "Near-copies");
  if (found.count_compared() < usable) {
    std::cout << "Only the first " << found.count_compared() << " pictures were compared\n";
  }
  if (!logs.empty() && !lines.empty()) {
    write_file(logs / kDuplicatesName, lines);
    std::cout << "All copies and near-copies: " << logs / kDuplicatesName << '\n';
  }
}

// Whether a square crop cuts off over a quarter of it.
bool is_oblong(const Image& picture) {
  return 4 * std::min(picture.width, picture.height) < 3 * std::max(picture.width, picture.height);
}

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
  fs::remove(logs / kSkippedName);
  fs::remove(logs / kDuplicatesName);
  return logs;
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
  if (!options.dump.empty()) {
    require_empty_folder(options.dump, "--dump");
  }
  std::shared_ptr<const TextTokenizer> tokenizer = chosen_text_tokenizer(options.text_tokenizer);
  const fs::path logs = prepare_logs(options.output_dir);
  // The verdict waits until everything has been named.
  SkipLog skips({.file = logs.empty() ? logs : logs / kSkippedName,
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
  Loader loader(
      *data.training, {},
      {.batch_size = kSamplesPerThread, .workers = options.data.num_workers, .hashes_files = true},
      skips);
  Progress progress({.unit = "sample", .last = data.training->size()});
  const Fit fit = options.data.source.fit.value_or(Fit::kCrop);
  ContactSheet sheet(options.data.random_resize_crop_lower_ratio, fit);
  CopyGroups copies;
  int64_t oblong = 0;
  CaptionLengths lengths;
  int64_t usable = 0;
  for (; const std::optional<Example> example = loader.next_example(); ++usable) {
    sheet.offer(*example);
    copies.add(*example);
    oblong += std::ranges::count_if(example->crops, is_oblong);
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
  if (const std::string advice = skips.advice(); !advice.empty()) {
    std::cout << ' ' << advice << '\n';
  }
  if (oblong > 0 && fit == Fit::kCrop) {
    std::cout << "Losing over a quarter to a square crop: " << oblong
              << "; --fit pad keeps them whole, and train_dalle --aspect_buckets crops less\n";
  }
  if (copies.count_compared() > 0) {
    report_copies(copies, usable, !data.streamed, logs);
  }
  if (lengths.count() > 0) {
    print_lengths(lengths, options);
  }
  if (const fs::path path = logs / "contact_sheet.png"; !logs.empty() && !sheet.entries().empty()) {
    write_png(path, make_labelled_grid(sheet.entries(), /*columns=*/8));
    std::cout << "Contact sheet: " << path << '\n';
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
       .example = "dalle check_data --image_text_folder photos",
       .config_section = "dalle",
       .unused_config_keys = DataFlags::train_dalle_keys()},
      arguments);
  if (options) {
    check_data(*options);
  }
  return 0;
}

}  // namespace dalle::cli
