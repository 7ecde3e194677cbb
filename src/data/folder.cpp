#include "dalle/data/folder.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "dalle/core/error.h"
#include "dalle/core/files.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;

struct FileName {
  explicit FileName(std::string_view name)
      : stem(name.substr(0, name.rfind('.'))), extension(ascii_lower(name.substr(stem.size()))) {}

  bool is_picture() const { return std::ranges::count(kPictureExtensions, extension) > 0; }
  bool is_caption() const { return extension == ".txt"; }

  std::string_view stem;
  std::string extension;
};

// Throws the reason if the folder cannot be listed.
std::vector<std::string> list_folder(const fs::path& folder, std::set<fs::path>& subfolders) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::string name = entry.path().filename();
    std::error_code broken_link;
    if (name.starts_with('.') || name == "__MACOSX") {
      continue;
    }
    if (!entry.is_directory(broken_link)) {
      names.push_back(std::move(name));
    } else if (!fs::exists(entry.path() / kLogsMarker, broken_link)) {
      subfolders.insert(entry.path());
    }
  }
  std::ranges::sort(names);
  return names;
}

class Pairing {
 public:
  Pairing(bool captioned, SkipLog& skips, const FolderLimits& limits)
      : captioned_(captioned), skips_(skips), limits_(limits) {}

  void add_folder(const std::string& folder, const std::vector<std::string>& names) {
    files_ += std::ssize(names);
    require_within(files_, limits_.files, "files");
    // NAME.txt comes after NAME.TXT, and so wins.
    std::unordered_map<std::string_view, std::string_view> beside;

    for (const std::string& name : names) {
      const FileName file(name);

      if (captioned_ && file.is_caption()) {
        beside[file.stem] = name;
      }
    }
    const bool has_pairs = std::ranges::any_of(names, [&](const std::string& name) {
      const FileName file(name);
      return file.is_picture() && beside.contains(file.stem);
    });
    for (const std::string& name : names) {
      const FileName file(name);
      if (const auto caption = beside.find(file.stem);
          file.is_picture() && caption != beside.end()) {
        add(folder + name, folder + std::string(caption->second));
      } else if (file.is_picture() && captioned_) {
        lonely_.push_back(folder + name);
      } else if (file.is_picture()) {
        samples_.push_back({.name = folder + name});
      } else if (captioned_ && file.is_caption() && !has_pairs) {
        apart_.emplace(file.stem, folder + name);
      }
    }
  }

  std::vector<Sample> finish() {
    const auto stem_of = [](std::string_view path) {
      return std::string(FileName(path.substr(path.rfind('/') + 1)).stem);
    };
    std::unordered_map<std::string, int64_t> pictures_by_stem;
    for (const std::string& picture : lonely_) {
      ++pictures_by_stem[stem_of(picture)];
    }
    for (const std::string& picture : lonely_) {
      const std::string stem = stem_of(picture);
      const auto [first, end] = apart_.equal_range(stem);
      if (first == end) {
        skips_.skip(picture, "it has no .txt file");
      } else if (std::next(first) != end || pictures_by_stem[stem] > 1) {
        skips_.skip(picture, "its .txt file is elsewhere, and the name is not unique");
      } else {
        add(picture, first->second);
      }
    }
    return std::move(samples_);
  }

 private:
  static void require_within(int64_t count, int64_t limit, std::string_view what) {
    if (count > limit) {
      throw InputError("the folder has more than ", limit, " ", what,
                       ". Pack them into WebDataset shards, which are streamed, and use --wds.");
    }
  }

  void add(const std::string& picture, const std::string& caption_file) {
    std::string bytes;
    try {
      bytes = read_file(caption_file, kMaxCaptionFileBytes);
    } catch (const InputError& error) {
      skips_.skip(picture, concat("its caption cannot be read: ", error.what()));
      return;
    }
    caption_bytes_ += std::ssize(bytes);
    require_within(caption_bytes_, limits_.caption_bytes, "bytes of captions");
    try {
      samples_.push_back({.name = picture, .captions = parse_caption_file(bytes)});
    } catch (const InputError& error) {
      skips_.skip(picture, error.what());
    }
  }

  bool captioned_;
  SkipLog& skips_;
  FolderLimits limits_;
  int64_t files_ = 0;
  int64_t caption_bytes_ = 0;
  std::vector<Sample> samples_;
  std::vector<std::string> lonely_;                // pictures with no caption beside them
  std::multimap<std::string, std::string> apart_;  // captions in folders without pairs, by stem
};

}  // namespace

void walk_folders(const fs::path& root, SkipLog& skips, const FolderVisitor& visit) {
  std::set<fs::path> visited;
  for (std::set<fs::path> pending{root}; !pending.empty();) {
    const fs::path folder = pending.extract(pending.begin()).value();
    try {
      if (visited.insert(fs::canonical(folder)).second) {
        visit(folder / "", list_folder(folder, pending));
      }
    } catch (const fs::filesystem_error& error) {
      if (folder == root) {
        throw InputError("cannot read the folder ", root, ": ", error.code().message());
      }
      skips.skip(folder, "the folder cannot be read: " + error.code().message());
    }
  }
}

std::vector<Sample> scan_folder(const fs::path& root, bool captioned, SkipLog& skips,
                                const FolderLimits& limits) {
  Pairing pairing(captioned, skips, limits);
  walk_folders(root, skips, [&](const std::string& folder, const std::vector<std::string>& names) {
    pairing.add_folder(folder, names);
  });
  return pairing.finish();
}

}  // namespace dalle
