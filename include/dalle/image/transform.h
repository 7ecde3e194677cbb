#pragma once

#include "dalle/core/random.h"
#include "dalle/image/image.h"

namespace dalle {

// A square within a picture.
struct SquareCrop {
  double area = 1;  // share of the largest square that fits
  double x = 0.5;   // 0 is flush left and 1 flush right
  double y = 0.5;

  // With an area from `least_area` to 1, anywhere. With 1 it is the centre square, always.
  static SquareCrop draw(double least_area, RandomStream& random);
};

// Cuts the square out and scales it to size x size with an antialiased bilinear filter.
Image crop_and_resize(const Image& image, SquareCrop crop, int size);

// To 3 channels, with transparent parts over white, or to 4.
Image with_channels(Image image, int channels);

// Turns a picture upright. `orientation` is the EXIF value, 1 to 8.
Image apply_orientation(Image image, int orientation);

}  // namespace dalle
