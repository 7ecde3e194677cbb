// What the decoders leave unread: the orientation, PNG's checksums, and whether a JPEG has its end.

#include <libexif/exif-data.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "dalle/core/error.h"
#include "decoders.h"

namespace dalle {
namespace {

constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

uint32_t big_endian(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes) {
    value = value << 8U | static_cast<uint8_t>(byte);
  }
  return value;
}

std::string_view after(std::string_view bytes, size_t count) {
  return bytes.substr(std::min(count, bytes.size()));
}

int orientation_in(std::string_view exif) {
  const std::string block = concat(exif.starts_with(kExifPrefix) ? "" : kExifPrefix, exif);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(block.data()), block.size()),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) {
    return 1;
  }
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

JpegOutline read_jpeg_outline(std::string_view bytes) {
  constexpr char kStartOfScan = '\xda';
  constexpr char kApp1 = '\xe1';
  JpegOutline outline;
  // Stray bytes and padding can come before a marker.
  const auto next_marker = [](std::string_view rest) { return after(rest, rest.find('\xff')); };
  for (bytes = next_marker(after(bytes, 2)); bytes.size() >= 4 && bytes[1] != kStartOfScan;) {
    const bool is_marker = bytes[1] != '\xff' && bytes[1] != '\0';
    const size_t length = is_marker ? 2 + big_endian(bytes.substr(2, 2)) : 1;
    if (const std::string_view body = after(bytes.substr(0, length), 4);
        bytes[1] == kApp1 && body.starts_with(kExifPrefix) && outline.orientation == 1) {
      outline.orientation = orientation_in(body);
    }
    bytes = next_marker(after(bytes, length));
  }
  outline.scans = bytes;
  return outline;
}

int checked_png_orientation(std::string_view bytes) {
  constexpr size_t kFraming = 12;  // a length and a type before, a checksum after
  int orientation = 1;
  for (bytes = after(bytes, 8); bytes.size() >= kFraming && bytes.substr(4, 4) != "IEND";) {
    const size_t length = big_endian(bytes.substr(0, 4));
    if (length > bytes.size() - kFraming) {
      throw InputError("damaged PNG: cut short");
    }
    const std::string_view chunk = bytes.substr(4, 4 + length);
    const bool holds_pixels = chunk.starts_with("IDAT") || chunk.starts_with("PLTE");
    if (holds_pixels && crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) !=
                            big_endian(bytes.substr(8 + length, 4))) {
      throw InputError("damaged PNG: its checksum is wrong");
    }
    orientation = chunk.starts_with("eXIf") ? orientation_in(chunk.substr(4)) : orientation;
    bytes.remove_prefix(kFraming + length);
  }
  return orientation;
}

int webp_orientation(std::string_view bytes) {
  for (bytes = after(bytes, 12); bytes.size() >= 8;) {
    const size_t length = __builtin_bswap32(big_endian(bytes.substr(4, 4)));
    if (bytes.starts_with("EXIF")) {
      return orientation_in(bytes.substr(8, length));
    }
    bytes = after(bytes, 8 + length + length % 2);
  }
  return 1;
}

}  // namespace dalle
