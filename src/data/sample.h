#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dalle {

class FileStore;

// One picture and its captions, not yet decoded. The picture is `tokens`, or else `bytes`, or else
// the file at `name`.
struct Sample {
  std::string name;
  std::vector<std::string> captions;
  std::string bytes;
  std::vector<int32_t> tokens;  // [crops, cells]
  std::string fault;            // why it cannot be used, if that shows only when it is read
  std::shared_ptr<const FileStore> store;  // where that file is; null is the disk
  int bucket = 0;  // the aspect bucket of the tokens, and once it is decoded, of the picture
};

// Caption files, fields and columns; a picture's file name; or that with its folders.
enum class CaptionFrom : uint8_t { kText, kName, kPath };

// SVG cannot be decoded. It is listed so that each such file is named as skipped.
inline constexpr std::array kPictureExtensions{".jpg",  ".jpeg", ".jpe",  ".jfif", ".png",
                                               ".webp", ".bmp",  ".gif",  ".tif",  ".tiff",
                                               ".heic", ".heif", ".avif", ".jxl",  ".svg"};

constexpr uint64_t kMaxCaptionFileBytes = 1 << 20;

// One caption a line. An InputError, whose message is the reason to skip the sample, unless the
// bytes are UTF-8 and hold a caption.
std::vector<std::string> parse_caption_file(std::string_view bytes);

}  // namespace dalle
