#include <turbojpeg.h>

#include <memory>

#include "dalle/core/error.h"
#include "dalle/image/transform.h"
#include "decoders.h"

namespace dalle {
namespace {

// JPEG files hold CMYK inverted: 255 is no ink.
Image cmyk_to_rgb(const Image& inks) {
  Image rgb = Image::filled(inks.width, inks.height, 3, 0);
  for (int y = 0; y < inks.height; ++y) {
    for (int x = 0; x < inks.width; ++x) {
      const uint8_t* ink = inks.pixel(x, y);
      for (int channel = 0; channel < 3; ++channel) {
        rgb.pixel(x, y)[channel] = static_cast<uint8_t>((ink[channel] * ink[3] + 127) / 255);
      }
    }
  }
  return rgb;
}

// libjpeg warns both about harmless quirks and about pixels that it had to invent. It reports only
// its first warning.
void check_decoder(int status, tjhandle decoder, const JpegOutline& outline) {
  if (status == 0) {
    return;
  }
  if (outline.scans.find("\xff\xd9") == std::string_view::npos) {
    throw InputError("damaged JPEG: cut short");
  }
  const std::string message = tjGetErrorStr2(decoder);
  const bool pixels_lost = ascii_lower(message).find("premature end") != std::string::npos;
  if (tjGetErrorCode(decoder) == TJERR_FATAL || pixels_lost) {
    throw InputError("damaged JPEG: ", message);
  }
}

}  // namespace

Image decode_jpeg(std::string_view bytes, int least_side) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  const JpegOutline outline = read_jpeg_outline(bytes);
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colour_space = 0;
  check_decoder(tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height,
                                    &subsampling, &colour_space),
                decoder.get(), outline);
  check_image_size(width, height);
  // libjpeg-turbo has other scales, but vector code only for these.
  for (int halvings = 0;
       halvings < 3 && least_side > 0 && std::min(width, height) / 2 >= least_side; ++halvings) {
    width = (width + 1) / 2;
    height = (height + 1) / 2;
  }

  const bool inks = colour_space == TJCS_CMYK || colour_space == TJCS_YCCK;
  Image image = Image::filled(width, height, inks ? 4 : 3, 0);
  check_decoder(
      tjDecompress2(decoder.get(), data, bytes.size(), image.bytes.data(), width, 0, height,
                    inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS),
      decoder.get(), outline);
  return apply_orientation(inks ? cmyk_to_rgb(image) : std::move(image), outline.orientation);
}

}  // namespace dalle
