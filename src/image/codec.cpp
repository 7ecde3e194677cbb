#include "dalle/image/codec.h"

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <webp/decode.h>

#include <memory>

#include "dalle/core/error.h"
#include "dalle/core/files.h"
#include "dalle/image/transform.h"
#include "decoders.h"

namespace dalle {
namespace {

Image decode_webp(std::string_view bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(data, bytes.size(), &features) != VP8_STATUS_OK) {
    throw InputError("damaged WebP header");
  }
  check_image_size(features.width, features.height);
  Image image = Image::filled(features.width, features.height, 4, 0);
  if (WebPDecodeRGBAInto(data, bytes.size(), image.bytes.data(), image.bytes.size(),
                         4 * image.width) == nullptr) {
    throw InputError(features.has_animation != 0 ? "animated WebP" : "damaged WebP");
  }
  return image;
}

// stb takes the bytes past a file's end for zeros. Feeding it by hand shows when it asks for them.
struct StbInput {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* destination, int wanted) {
    auto& input = *static_cast<StbInput*>(self);
    input.ran_out = input.ran_out || (wanted > 0 && input.rest.empty());
    const auto count = static_cast<int>(input.rest.copy(destination, wanted));
    skip(self, count);
    return count;
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<StbInput*>(self)->rest;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }
  static int at_end(void* self) { return static_cast<StbInput*>(self)->rest.empty() ? 1 : 0; }
};

Image decode_with_stb(std::string_view bytes, std::string_view format) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  Image image{.channels = 4};  // the header does not show every kind of transparency
  int stored_channels = 0;
  if (stbi_info_from_memory(data, size, &image.width, &image.height, &stored_channels) == 0) {
    throw InputError("damaged or oversized ", format, " header");
  }
  // A BMP stored from the top has a negative height.
  check_image_size(image.width, std::abs(image.height));
  // stb reads only uncompressed BMPs, and would fill a short one up with zeros.
  if (format == "BMP" && image.width * std::abs(image.height) / 8 > size) {
    throw InputError("damaged BMP: cut short");
  }
  StbInput input{.rest = bytes};
  const stbi_io_callbacks callbacks{
      .read = StbInput::read, .skip = StbInput::skip, .eof = StbInput::at_end};
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&callbacks, &input, &image.width, &image.height, &stored_channels,
                               image.channels),
      stbi_image_free);
  if (!pixels || input.ran_out) {
    throw InputError("damaged ", format, ": ", input.ran_out ? "cut short" : stbi_failure_reason());
  }
  image.bytes.assign(pixels.get(), pixels.get() + image.offset(0, image.height));
  return image;
}

}  // namespace

void check_image_size(int width, int height) {
  if (width < 1 || height < 1 || int64_t{width} * height > kMaxImagePixels) {
    throw InputError("too many pixels, or none: ", width, " x ", height, "; the range is 1 to ",
                     kMaxImagePixels, " in all");
  }
}

Image decode_image(std::string_view bytes, int least_side) {
  if (bytes.starts_with("\xff\xd8\xff")) {
    return decode_jpeg(bytes, least_side);
  }
  if (bytes.starts_with("\x89PNG")) {
    const PlainPng png = inflate_png(bytes);
    return apply_orientation(decode_with_stb(png.bytes, "PNG"), png.orientation);
  }
  if (bytes.starts_with("GIF8")) {
    return decode_with_stb(bytes, "GIF");
  }
  if (bytes.starts_with("BM")) {
    return decode_with_stb(bytes, "BMP");
  }
  if (bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP") {
    return apply_orientation(decode_webp(bytes), webp_orientation(bytes));
  }
  throw InputError(bytes.empty() ? "empty file" : "not a JPEG, PNG, WebP, BMP or GIF");
}

Image read_image(const std::filesystem::path& path) {
  return decode_image(read_file(path, kMaxImageFileBytes));
}

void write_png(const std::filesystem::path& path, const Image& image) {
  std::string png;
  const auto append = [](void* destination, void* data, int size) {
    static_cast<std::string*>(destination)->append(static_cast<const char*>(data), size);
  };
  if (stbi_write_png_to_func(append, &png, image.width, image.height, image.channels,
                             image.bytes.data(), image.width * image.channels) == 0) {
    throw std::runtime_error(concat("cannot encode ", path));
  }
  write_file(path, png);
}

}  // namespace dalle
