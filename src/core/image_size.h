#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace dalle {

class OptionSet;

// In pixels. Options structs hold one as `image_size`, the height, and `image_width`, which is 0
// for a square.
struct ImageSize {
  int width;
  int height;

  ImageSize(int64_t side) : ImageSize(side, side) {}  // NOLINT(*-explicit-*): a side is a square
  ImageSize(int64_t width_or_zero, int64_t height_in_pixels)
      : width(static_cast<int>(width_or_zero > 0 ? width_or_zero : height_in_pixels)),
        height(static_cast<int>(height_in_pixels)) {}

  bool is_square() const { return width == height; }
  int64_t pixels() const { return int64_t{width} * height; }
  // Of a square with about as many pixels.
  int64_t mean_side() const;
  // As --image_size takes it: 64, or 96x64.
  std::string text() const;
  // For messages: 96 x 64.
  std::string description() const;

  bool operator==(const ImageSize&) const = default;
};

// The index of the size whose aspect ratio is nearest to the picture's; the first of equals.
int nearest_aspect(std::span<const ImageSize> sizes, ImageSize picture);

// Both declare --image_size.
void declare_image_size(OptionSet& options, int64_t& height, int64_t& width, int64_t least = 2);
void declare_image_size(OptionSet& options, std::optional<int64_t>& height, int64_t& width,
                        const std::string& help);

}  // namespace dalle
