#include "data/source_options.h"

namespace dalle {
namespace {

Option fit_option(std::optional<Fit>& fit) {
  const auto chosen = std::make_shared<Fit>();
  OptionSet choice;
  choice.add_choice(
      "fit", *chosen, {{"crop", Fit::kCrop}, {"pad", Fit::kPad}},
      "How a picture gets the model's shape (default: as for the image tokenizer, or crop)");
  Option option = choice.options().front();
  option.parse = [&fit, chosen, parse = option.parse](const std::string& text) {
    parse(text);
    fit = *chosen;
  };
  option.text = [&fit, chosen, text = option.text] {
    *chosen = fit.value_or(Fit::kCrop);
    return fit ? text() : "";
  };
  return option;
}

// Nothing if it has none.
std::optional<SourceRequest> without_caption_flags(SourceRequest request) {
  SourceOptions& options = request.options;
  if (options.caption_from == CaptionFrom::kText && options.wds.empty() &&
      options.image_column.empty() && options.caption_column.empty()) {
    return std::nullopt;
  }
  options.caption_from = CaptionFrom::kText;
  options.wds = {};
  options.image_column = options.caption_column = "";
  return request;
}

}  // namespace

void SourceOptions::declare(OptionSet& options) {
  options.begin_group("Data", Lifetime::kRun);
  options.add_choice(
      "caption_from", caption_from,
      {{"text", CaptionFrom::kText}, {"name", CaptionFrom::kName}, {"path", CaptionFrom::kPath}},
      "Caption source: caption files and columns, the file name, or the relative path");
  options.add("whole_captions", whole_captions,
              "A caption file is one caption, instead of one per line");
  options.add(fit_option(fit));
  options.add_choice("split", split,
                     {{"train", Split::kTrain},
                      {"validation", Split::kValidation},
                      {"test", Split::kTest},
                      {"all", Split::kAll}},
                     "What to read of a Hugging Face data set");
  options.add_choice("layout", layout, {{"auto", Layout::kAuto}, {"plain", Layout::kPlain}},
                     "With plain, a folder is only its pictures and their NAME.txt");
  options.add_choice(
      "duplicates", duplicates,
      {{"keep", Duplicates::kKeep}, {"drop", Duplicates::kDrop}, {"ignore", Duplicates::kIgnore}},
      "Links and exact copies: keep them on one side of the split, drop them, or skip the check");
  options.add_alias("drop_duplicates", "duplicates", "drop");
  options.begin_group("Data", Lifetime::kInvocation);
  options.add("wds", wds, "The picture and caption fields of WebDataset shards, such as jpg,txt");
  options.add("captions", captions,
              "A table of pictures and captions: COCO JSON, JSON Lines, CSV, TSV or Parquet");
  options.add("image_column", image_column,
              "The picture column of a table or Parquet file, if it is not detected");
  options.add("caption_column", caption_column, "The caption column, if it is not detected");
  options.add("max_skipped", max_skipped, {0, 1},
              "Stop if a larger fraction of the samples is unusable");
  options.add("http_timeout", http_timeout, {0.01, 3600},
              "Timeout for a shard's server, in seconds");
  options.add("http_retries", http_retries, {0, 1000},
              "Consecutive failures before a shard is skipped");
}

OptionValues with_data_options(OptionValues run) {
  if (run.contains("val_fraction")) {  // which every run of ours has, and no bare model
    run.insert({{"layout", "plain"}, {"duplicates", "ignore"}, {"picture_cache_mb", "0"}});
  }
  return run;
}

Fit fit_of(const Checkpoint& checkpoint) {
  return checkpoint.has_text("run") && checkpoint.values("run")["fit"] == "pad" ? Fit::kPad
                                                                                : Fit::kCrop;
}

DataSplit open_other_source(SourceRequest request, SkipLog& skips) {
  SourceOptions& options = request.options;
  options.split = Split::kTrain;
  options.duplicates = Duplicates::kIgnore;
  request.validation_fraction = 0;
  if (!options.captions.empty()) {
    options.wds = {};
  }
  if (const std::optional<SourceRequest> plain = without_caption_flags(request)) {
    try {
      SkipLog unreported({.most_warnings = -1});
      // Shards take the fields that were named.
      if (!open_source(*plain, unreported).streamed || options.wds.empty()) {
        request = *plain;
      }
    } catch (const InputError&) {
      return open_source(request, skips);
    }
  }
  return open_source(request, skips);
}

DataSplit open_validation_source(SourceRequest request, SkipLog& skips) {
  request.options.split = Split::kTrain;
  try {
    return open_source(request, skips);
  } catch (const InputError&) {
    const std::optional<SourceRequest> plain = without_caption_flags(request);
    if (!plain) {
      throw;
    }
    return open_source(*plain, skips);
  }
}

}  // namespace dalle
