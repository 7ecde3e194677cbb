#include "dalle/data/caption_table.h"

#include <algorithm>
#include <unordered_map>

#include "dalle/core/error.h"
#include "dalle/core/files.h"
#include "dalle/text/unicode.h"
#include "rows.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;

void require_utf8(std::string_view text) {
  if (text.starts_with("PK\x03\x04") || text.starts_with("PAR1")) {
    throw InputError("it is a workbook or a Parquet file. Save it as CSV.");
  }
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = first_line(text);
    if (!is_utf8(line) || line.find('\0') != std::string_view::npos) {
      throw InputError("line ", number,
                       " is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet).");
    }
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
}

bool is_json(std::string_view text) {
  // A title such as [draft] is not the start of a list of objects.
  text = trim(text);
  return (text.starts_with('[') ? trim(text.substr(1)) : text).starts_with('{');
}

// The reason to skip the row, if there is one.
std::string fault_of(const tables::Row& row) {
  if (!row.fault.empty() || trim(row.image).empty()) {
    return row.fault.empty() ? "its row names no picture" : row.fault;
  }
  const std::string captions = join(row.captions, "\n");
  if (captions.size() > kMaxCaptionFileBytes) {
    return concat("its caption is too long: ", captions.size(), " bytes; the limit is ",
                  kMaxCaptionFileBytes);
  }
  try {
    require_few_marks(captions);
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

class Grouping {
 public:
  Grouping(const CaptionTable& table, SkipLog& skips) : table_(table), skips_(skips) {}

  void add(const tables::Row& row) {
    if (const std::string fault = fault_of(row); !fault.empty()) {
      skips_.skip(concat(table_.file.native(), ", ", row.place), fault);
      return;
    }
    std::string path = (table_.folder / trim(row.image)).native();
    std::error_code unreadable;
    if (path.find('\\') != std::string::npos && !fs::exists(path, unreadable)) {
      std::ranges::replace(path, '\\', '/');
    }
    const auto [place, is_new] = places_.try_emplace(path, samples_.size());
    if (is_new) {
      samples_.push_back({.name = path});
    }
    for (const std::string& caption : row.captions) {
      if (std::string line = tables::on_one_line(caption); !line.empty()) {
        samples_[place->second].captions.push_back(std::move(line));
      }
    }
  }

  std::vector<Sample> finish() {
    std::erase_if(samples_, [&](const Sample& sample) {
      std::error_code unreadable;
      const bool exists = fs::is_regular_file(sample.name, unreadable);
      if (!exists || sample.captions.empty()) {
        skips_.skip(sample.name, exists ? "its caption is blank" : "there is no such file");
      }
      return !exists || sample.captions.empty();
    });
    return std::move(samples_);
  }

 private:
  const CaptionTable& table_;
  SkipLog& skips_;
  std::vector<Sample> samples_;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace

std::vector<Sample> read_caption_table(const CaptionTable& table, SkipLog& skips) {
  const std::string bytes = read_file(table.file, CaptionTable::kMaxBytes);
  const std::string_view text = without_byte_order_mark(bytes);
  Grouping grouping(table, skips);
  try {
    require_utf8(text);
    if (trim(text).empty()) {
      throw InputError("it is empty");
    }
    const bool named_json = ascii_lower(table.file.extension().native()).starts_with(".json");
    const auto read =
        named_json || is_json(text) ? tables::read_json_rows : tables::read_separated_values;
    read(text, table.columns, [&](const tables::Row& row) { grouping.add(row); });
  } catch (const InputError& error) {
    throw InputError("cannot use ", table.file, ": ", error.what());
  }
  return grouping.finish();
}

}  // namespace dalle
