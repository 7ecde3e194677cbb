#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dalle {

// One picture and its captions, not yet decoded. The picture is `tokens`, or else `bytes`, or else
// the file at `name`.
struct Sample {
  std::string name;
  std::vector<std::string> captions;
  std::string bytes;
  std::vector<int32_t> tokens;  // [crops, cells]
  std::string fault;            // why it cannot be used, if that shows only when it is read
};

// Those after .gif cannot be decoded. They are listed so that each is named as skipped.
inline constexpr std::array kPictureExtensions{".jpg",  ".jpeg", ".jpe",  ".jfif", ".png",
                                               ".webp", ".bmp",  ".gif",  ".tif",  ".tiff",
                                               ".heic", ".heif", ".avif", ".jxl",  ".svg"};

constexpr uint64_t kMaxCaptionFileBytes = 1 << 20;

// One caption a line. An InputError, whose message is the reason to skip the sample, unless the
// bytes are UTF-8 and hold a caption.
std::vector<std::string> parse_caption_file(std::string_view bytes);

}  // namespace dalle
