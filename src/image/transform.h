#pragma once

#include "core/image_size.h"
#include "core/random.h"
#include "image/image.h"

namespace dalle {

// How a picture gets its shape: by losing its ends, or by gaining margins.
enum class Fit : uint8_t { kCrop, kPad };

// A part of a picture, in the shape of the result.
struct SquareCrop {
  double area = 1;  // share of the largest such part
  double x = 0.5;   // 0 is flush left and 1 flush right
  double y = 0.5;

  // With an area from `least_area` to 1, anywhere. With 1 it is the centre, always.
  static SquareCrop draw(double least_area, RandomStream& random);
};

// Cuts the part out and scales it with an antialiased bilinear filter.
Image crop_and_resize(const Image& image, SquareCrop crop, ImageSize size);

// The whole picture, in the middle of `place` within the result. The margins are white, or
// transparent if it has alpha.
Image pad_and_resize(const Image& image, SquareCrop place, ImageSize size);
// One of those two.
Image fit_to_size(const Image& image, Fit fit, SquareCrop crop, ImageSize size);
// The whole picture, with that filter.
Image resize(const Image& image, int width, int height);

// To 3 channels, with transparent parts over white, or to 4.
Image with_channels(Image image, int channels);

// Left to right.
Image mirrored(Image image);
// Turns a picture upright. `orientation` is the EXIF value, 1 to 8.
Image apply_orientation(Image image, int orientation);

}  // namespace dalle
