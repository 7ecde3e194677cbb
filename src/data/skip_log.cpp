#include "dalle/data/skip_log.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "dalle/core/error.h"
#include "dalle/core/log.h"
#include "dalle/core/random.h"

namespace dalle {

SkipLog::SkipLog(Settings settings) : settings_(std::move(settings)) {
  std::ifstream earlier(settings_.file);
  for (std::string line; std::getline(earlier, line);) {
    earlier_lines_.insert(derive_seed(0, line));
  }
}

void SkipLog::skip(const std::string& name, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!names_.insert(derive_seed(0, name)).second) {
    return;
  }
  ++counts_[reason.substr(0, reason.find(':'))];
  if (std::ssize(names_) <= settings_.most_warnings) {
    log::warn(concat("skipping ", std::filesystem::path(name), ": ", reason));
  } else if (std::ssize(names_) - 1 == settings_.most_warnings) {
    log::warn(concat("skipping more; ",
                     settings_.file.empty() ? "dalle check_data" : concat(settings_.file),
                     " names them all"));
  }
  const std::string line = nlohmann::json{{"name", name}, {"reason", reason}}.dump(
      -1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
  if (!settings_.file.empty() && !earlier_lines_.contains(derive_seed(0, line))) {
    if (!file_.is_open()) {
      file_.open(settings_.file, std::ios::app);
    }
    file_ << line << '\n' << std::flush;
  }
}

int64_t SkipLog::count() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(names_);
}

std::string SkipLog::summary() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<std::string, int64_t>> counts(counts_.begin(), counts_.end());
  std::ranges::sort(counts, {},
                    [](const auto& entry) { return std::pair(-entry.second, entry.first); });
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [reason, count] : counts) {
    parts.push_back(concat(reason, " (", count, ")"));
  }
  return join(parts, "; ");
}

void SkipLog::report() const {
  if (count() > 0) {
    log::info(concat("Skipped ", count(), ": ", summary()));
  }
}

void SkipLog::require_few(int64_t skipped, int64_t all) const {
  if (static_cast<double>(skipped) > settings_.max_share * static_cast<double>(all)) {
    throw InputError("too many samples or shards cannot be used, ", skipped, " of ", all, ": ",
                     summary(), ". See 'dalle check_data', or raise --max_skipped.");
  }
}

}  // namespace dalle
