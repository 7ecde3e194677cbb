#include <algorithm>
#include <cstdlib>
#include <iomanip>

#include "dalle/core/environment.h"
#include "dalle/data/folder.h"
#include "dalle/data/shard_set.h"
#include "tar_file.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr int64_t kMaxGroups = 8;
constexpr size_t kMaxPatternBytes = 4096;

void require_few(size_t count) {
  if (count > kMaxShards) {
    throw InputError("that names more than the limit of ", kMaxShards, " shards");
  }
}

bool is_number(std::string_view text) {
  return !text.empty() && text.size() < 18 &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

// What stands between two braces.
Names alternatives(const std::string& group) {
  const size_t dots = group.find("..");
  if (dots == std::string::npos) {
    return group.find(',') == std::string::npos ? Names{"{" + group + "}"} : split(group, ",");
  }
  const std::string first = group.substr(0, dots);
  const std::string last = group.substr(dots + 2);
  if (!is_number(first) || !is_number(last) || std::stoll(first) > std::stoll(last)) {
    throw InputError("expected a range such as {000..123}, got {", group, "}");
  }
  require_few(std::stoll(last) - std::stoll(first) + 1);
  const bool padded = first.size() > 1 && first.starts_with('0');
  const auto width = static_cast<int>(padded ? std::max(first.size(), last.size()) : 0);
  Names numbers;
  for (int64_t number = std::stoll(first); number <= std::stoll(last); ++number) {
    numbers.push_back(concat(std::setfill('0'), std::setw(width), number));
  }
  return numbers;
}

Names expand_braces(std::string pattern) {
  const int64_t groups = std::ranges::count(pattern, '{');
  if (groups > kMaxGroups || (groups > 0 && pattern.size() > kMaxPatternBytes)) {
    throw InputError("a pattern of shards may have ", kMaxGroups, " pairs of braces and ",
                     kMaxPatternBytes, " bytes. Separate several patterns with ::.");
  }
  Names names{""};
  while (!pattern.empty()) {
    const size_t close = pattern.find('}');
    const size_t open = close == std::string::npos ? close : pattern.rfind('{', close);
    const bool is_group = open != std::string::npos;
    const Names endings =
        is_group ? alternatives(pattern.substr(open + 1, close - open - 1)) : Names{""};
    require_few(names.size() * endings.size());
    for (const std::string& name : std::exchange(names, {})) {
      for (const std::string& ending : endings) {
        names.push_back(concat(name, pattern.substr(0, open), ending));
      }
    }
    pattern.erase(0, is_group ? close + 1 : pattern.size());
  }
  return names;
}

// Google Cloud Storage serves public objects over https.
std::string web_address(const std::string& name) {
  constexpr std::string_view kScheme = "gs://";
  if (!name.starts_with(kScheme)) {
    return name;
  }
  const std::string emulator = environment_variable("STORAGE_EMULATOR_HOST");
  return concat(emulator.empty() ? "https://storage.googleapis.com" : emulator, "/",
                name.substr(kScheme.size()));
}

// The next "::" that is not within the brackets of an IPv6 address.
size_t end_of_source(const std::string& sources, size_t begin) {
  const size_t end = sources.find("::", begin);
  const size_t host = sources.find("://[", begin);
  return host < end ? sources.find("::", sources.find(']', host)) : end;
}

void add_shards(const std::string& name, SkipLog& skips, Names& shards) {
  std::error_code missing;
  if (!fs::is_directory(name, missing)) {
    shards.push_back(web_address(name));
    return;
  }
  walk_folders(name, skips, [&](const std::string& folder, const Names& files) {
    for (const std::string& file : files) {
      const std::string lower = ascii_lower(file);
      if (lower.ends_with(".tar") || lower.ends_with(".tar.gz") || lower.ends_with(".tgz")) {
        shards.push_back(folder + file);
        require_few(shards.size());
      }
    }
  });
}

}  // namespace

bool looks_like_shards(const std::string& source) {
  std::error_code missing;
  return fs::is_regular_file(source, missing) ||
         (!fs::exists(source, missing) &&
          (source.find("://") != std::string::npos || source.find('{') != std::string::npos));
}

Names list_shards(const std::string& source, SkipLog& skips) {
  std::error_code missing;
  Names shards;
  if (fs::exists(source, missing)) {
    add_shards(source, skips, shards);
  } else {
    for (size_t begin = 0, end = 0; end != std::string::npos; begin = end + 2) {
      end = end_of_source(source, begin);
      const std::string part = source.substr(begin, end - begin);
      if (part.starts_with("pipe:") ||
          (part.find("://") != std::string::npos && !is_remote(web_address(part)))) {
        throw InputError("cannot read '", part,
                         "': a shard is a file, or an http, https or gs address");
      }
      for (const std::string& name : expand_braces(part)) {
        add_shards(name, skips, shards);
      }
      require_few(shards.size());
    }
  }
  if (shards.empty()) {
    throw InputError("found no .tar, .tar.gz or .tgz files in ", fs::path(source),
                     ". Without shards, leave out --wds.");
  }
  return shards;
}

}  // namespace dalle
