#include "image/transform.h"

#include <algorithm>
#include <array>

namespace dalle {

namespace {

// In place, since a second copy of a large picture costs more than the arithmetic.
Image over_white(Image image) {
  const uint8_t* const end = image.pixel(0, image.height);
  uint8_t* out = image.bytes.data();
  for (const uint8_t* source = out; source < end; source += 4, out += 3) {
    const std::array<unsigned, 4> pixel{source[0], source[1], source[2], source[3]};
    for (int channel = 0; channel < 3; ++channel) {
      out[channel] = static_cast<uint8_t>(255 - ((255 - pixel[channel]) * pixel[3] + 127) / 255);
    }
  }
  image.channels = 3;
  image.bytes.resize(image.offset(0, image.height));
  return image;
}

}  // namespace

Image with_channels(Image image, int channels) {
  if (image.channels == channels) {
    return image;
  }
  if (image.channels == 4) {
    return over_white(std::move(image));
  }
  Image result = Image::filled(image.width, image.height, channels, 255);
  for (size_t from = 0, to = 0; from < image.bytes.size(); from += image.channels, to += channels) {
    std::copy_n(&image.bytes[from], 3, &result.bytes[to]);
  }
  return result;
}

Image mirrored(Image image) {
  return apply_orientation(std::move(image), /*orientation=*/2);
}

Image apply_orientation(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) {
    return image;
  }
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright = Image::filled(transposed ? image.height : image.width,
                                transposed ? image.width : image.height, image.channels, 0);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const uint8_t* source =
          image.pixel(from_right ? image.width - 1 - x : x, from_bottom ? image.height - 1 - y : y);
      std::copy_n(source, image.channels, transposed ? upright.pixel(y, x) : upright.pixel(x, y));
    }
  }
  return upright;
}

}  // namespace dalle
