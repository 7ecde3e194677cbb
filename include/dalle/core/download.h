#pragma once

#include <filesystem>
#include <string>

#include "dalle/core/http_stream.h"

namespace dalle {

struct Download {
  std::string name;  // of the file in the cache
  std::string url;
  HttpSettings http;
};

// The file in ~/.cache/dalle, which DALLE-pytorch uses too. If it is not there, it is fetched with
// a progress bar: from $DALLE_MIRROR/NAME if that variable is set. A failure leaves no file behind.
std::filesystem::path cached_download(const Download& download);

}  // namespace dalle
