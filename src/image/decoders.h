#pragma once

#include <string_view>

#include "dalle/image/image.h"

namespace dalle {

// An InputError for an empty picture, or one past kMaxImagePixels.
void check_image_size(int width, int height);

// Orientations are EXIF's, from 1 to 8.
struct JpegOutline {
  int orientation = 1;
  std::string_view scans;  // from the first to the end of the file
};

JpegOutline read_jpeg_outline(std::string_view bytes);
// An InputError if the pixels' checksums are wrong.
int checked_png_orientation(std::string_view bytes);
int webp_orientation(std::string_view bytes);

Image decode_jpeg(std::string_view bytes, int least_side);

}  // namespace dalle
