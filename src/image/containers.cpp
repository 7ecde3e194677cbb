// What the decoders leave unread or unchecked: the orientation, a PNG's checksums and the length of
// its data, and whether a JPEG has its end.

#include <libexif/exif-data.h>
#include <zlib.h>

#include <algorithm>
#include <array>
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

// The most that a PNG's rows can take, from the body of its IHDR chunk.
size_t most_row_bytes(std::string_view header) {
  constexpr std::array<size_t, 8> kChannels{1, 0, 3, 1, 2, 0, 4, 0};  // by colour type
  const size_t width = big_endian(header.substr(0, 4));
  const size_t height = big_endian(header.substr(4, 4));
  check_image_size(static_cast<int>(width), static_cast<int>(height));
  const size_t bits = std::min(big_endian(header.substr(8, 1)), 16U) *
                      kChannels[big_endian(header.substr(9, 1)) % kChannels.size()];
  // Interlacing at most doubles the rows, and each has a filter byte and perhaps a part of a byte.
  return width * height * bits / 8 + 4 * (height + 8);
}

// Appends an IDAT chunk that stores the first `most` bytes of a zlib stream. stb reads no checksum,
// and notices if the rows are too few.
void append_inflated(std::string& png, std::string_view stream, size_t most) {
  constexpr size_t kBestRatio = 1032;  // of deflate
  std::vector<Bytef> rows(std::min(most, stream.size() * kBestRatio));
  uLongf row_bytes = rows.size();
  uncompress(rows.data(), &row_bytes, reinterpret_cast<const Bytef*>(stream.data()), stream.size());
  const size_t start = png.size();
  uLongf length = compressBound(row_bytes);
  png.append("....IDAT").append(length + 4, '\0');
  compress2(reinterpret_cast<Bytef*>(&png[start + 8]), &length, rows.data(), row_bytes,
            Z_NO_COMPRESSION);
  png.resize(start + 8 + length + 4);
  const uint32_t stated = __builtin_bswap32(length);
  png.replace(start, 4, reinterpret_cast<const char*>(&stated), 4);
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

PlainPng inflate_png(std::string_view bytes) {
  constexpr size_t kFraming = 12;  // a length and a type before, a checksum after
  constexpr size_t kHeaderBytes = 13;
  if (!after(bytes, 12).starts_with("IHDR") || bytes.size() < 16 + kHeaderBytes) {
    throw InputError("damaged PNG header");
  }
  const size_t most = most_row_bytes(bytes.substr(16, kHeaderBytes));
  PlainPng png{.bytes = std::string(bytes.substr(0, 8))};
  std::string stream;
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
    if (chunk.starts_with("IDAT")) {
      stream += chunk.substr(4);
    } else if (chunk.starts_with("eXIf")) {
      png.orientation = orientation_in(chunk.substr(4));
    } else if (holds_pixels || chunk.starts_with("IHDR") || chunk.starts_with("tRNS")) {
      png.bytes += bytes.substr(0, kFraming + length);
    }
    bytes.remove_prefix(kFraming + length);
  }
  append_inflated(png.bytes, stream, most);
  png.bytes += bytes.substr(0, kFraming);
  return png;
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
