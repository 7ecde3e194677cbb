#pragma once

#include <filesystem>
#include <functional>

#include "dalle/data/sample.h"
#include "dalle/data/skip_log.h"

namespace dalle {

// A folder with a file of this name holds a run's previews, and is never read as data.
constexpr std::string_view kLogsMarker = ".dalle-logs";

// Calls `visit` for the root and each folder under it, with the names of its files in order. Names
// that start with a dot are passed over, and links to folders are followed once.
using FolderVisitor =
    std::function<void(const std::string& folder, const std::vector<std::string>& names)>;
void walk_folders(const std::filesystem::path& root, SkipLog& skips, const FolderVisitor& visit);

// What is listed stays in memory.
struct FolderLimits {
  int64_t files = 100'000'000;
  int64_t caption_bytes = int64_t{16} << 30;
};

// Lists pictures at any depth by their extensions, without opening them, in an order that depends
// only on their names. If `captioned`, NAME.jpg needs a NAME.txt: beside it or, when no other
// picture or caption has that name, in a folder that has no pairs of its own.
std::vector<Sample> scan_folder(const std::filesystem::path& root, bool captioned, SkipLog& skips,
                                const FolderLimits& limits = {});

}  // namespace dalle
