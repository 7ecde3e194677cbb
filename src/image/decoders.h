#pragma once

#include <string>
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

struct PlainPng {
  int orientation = 1;
  std::string bytes;  // a PNG of the same pixels, uncompressed and with nothing after them
};

JpegOutline read_jpeg_outline(std::string_view bytes);
// stb would inflate all of a PNG's data, however small the picture says it is. This stops where the
// picture ends. An InputError if the picture is too large, or its pixels' checksums are wrong.
PlainPng inflate_png(std::string_view bytes);
int webp_orientation(std::string_view bytes);

Image decode_jpeg(std::string_view bytes, int least_side);

}  // namespace dalle
