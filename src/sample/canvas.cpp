#include "sample/canvas.h"

#include <algorithm>

#include "core/error.h"
#include "image/transform.h"

namespace dalle {
namespace {

constexpr int kAlpha = 3;

template <class Test>
Mask mask_where(const Image& image, const Test& test) {
  Mask mask{.width = image.width, .height = image.height};
  for (size_t at = 0; at < image.bytes.size(); at += image.channels) {
    const uint8_t* pixel = &image.bytes[at];
    mask.redrawn.push_back(test(pixel, image.channels > kAlpha ? pixel[kAlpha] : 255));
  }
  return mask;
}

int divide_up(int64_t count, int64_t unit) {
  return static_cast<int>((count + unit - 1) / unit);
}

// Cut to this size, or with its last row and column repeated up to it.
Image with_size(const Image& image, int width, int height) {
  Image result = Image::filled(width, height, image.channels, 0);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      std::copy_n(image.pixel(std::min(x, image.width - 1), std::min(y, image.height - 1)),
                  image.channels, result.pixel(x, y));
    }
  }
  return result;
}

Image scaled_to(const Image& image, int width, int height) {
  return image.width == width && image.height == height ? image : resize(image, width, height);
}

}  // namespace

Mask Mask::where_white(const Image& image) {
  return mask_where(image, [](const uint8_t* colour, int alpha) {
    return (colour[0] + colour[1] + colour[2]) * alpha >= 3 * 128 * 255;
  });
}

Mask Mask::where_transparent(const Image& image) {
  return mask_where(image, [](const uint8_t* /*colour*/, int alpha) { return alpha == 0; });
}

bool Mask::any() const {
  return std::ranges::find(redrawn, true) != redrawn.end();
}

Canvas::Canvas(const ImageGeometry& geometry, const std::vector<Grid>& grids, Request request)
    : geometry_(geometry),
      picture_(std::move(request.picture)),
      mask_(std::move(request.mask)),
      width_(static_cast<int>(
          request.width.value_or(picture_ ? picture_->width : geometry.size().width))),
      height_(static_cast<int>(
          request.height.value_or(picture_ ? picture_->height : geometry.image_size))) {
  if (geometry.has_two_scales()) {
    throw InputError("this model's tokens have two scales, so it draws only whole pictures of ",
                     geometry.size().description());
  }
  if (picture_) {
    check_picture();
    // Decoders give alpha to more pictures than use it.
    if (!mask_where(*picture_, [](const uint8_t* /*colour*/, int alpha) {
           return alpha < 255;
         }).any()) {
      picture_ = with_channels(*std::move(picture_), 3);
    }
  }
  const auto [side, cells] = scale(grids);
  const int cell = geometry.cell_side();
  grid_ = {.height = divide_up(height_ * cells, side), .width = divide_up(width_ * cells, side)};
  covered_width_ = divide_up(grid_.width * side, cells);
  covered_height_ = divide_up(grid_.height * side, cells);
  if (const int64_t longest = int64_t{std::max(grid_.width, grid_.height)} * cell;
      longest > kMaxCanvasSide) {
    throw InputError("at the model's scale, the picture's long side would have ", longest,
                     " pixels, and the limit is ", kMaxCanvasSide, ". Crop it, or extend it less.");
  }
  drawn_cells_ = find_drawn_cells();
  if (picture_) {
    scaled_picture_ = scaled_to(
        with_size(with_channels(*picture_, geometry.channels), covered_width_, covered_height_),
        grid_.width * cell, grid_.height * cell);
  }
}

std::pair<int64_t, int64_t> Canvas::scale(const std::vector<Grid>& grids) const {
  const std::vector<ImageSize> sizes = bucket_sizes(geometry_, grids);
  if (picture_) {
    const Grid grid = grids[nearest_aspect(sizes, {picture_->width, picture_->height})];
    return picture_->width * grid.height < picture_->height * grid.width
               ? std::pair(picture_->width, grid.width)
               : std::pair(picture_->height, grid.height);
  }
  const int cell = geometry_.cell_side();
  if (!largest_bucket_within(grids, {.height = height_ / cell, .width = width_ / cell})) {
    throw InputError("the model draws ", describe_sizes(sizes), " pixels or more, not ", width_,
                     " x ", height_);
  }
  return {cell, 1};
}

void Canvas::check_picture() const {
  if (!picture_) {
    return;
  }
  const std::string size = concat(picture_->width, " x ", picture_->height);
  if (std::max(picture_->width, picture_->height) > kMaxCanvasSide) {
    throw InputError("the picture is ", size, ", and the limit is ", kMaxCanvasSide,
                     " a side. Scale it down.");
  }
  if (width_ < picture_->width || height_ < picture_->height) {
    throw InputError("the picture is ", size, " and keeps its pixels, so the result cannot be ",
                     width_, " x ", height_, ". Ask for that size or more.");
  }
  if (mask_ && (mask_->width != picture_->width || mask_->height != picture_->height)) {
    throw InputError("the mask is ", mask_->width, " x ", mask_->height, " and the picture ", size,
                     ". Give them the same size.");
  }
  if (!(mask_ && mask_->any()) && width_ == picture_->width && height_ == picture_->height) {
    throw InputError(
        "there is nothing to draw: give a mask that is white where the picture should change, or a "
        "width or height beyond its ",
        size);
  }
}

bool Canvas::is_kept(int x, int y) const {
  return picture_ && x < picture_->width && y < picture_->height &&
         !(mask_ && mask_->redrawn[static_cast<size_t>(y) * mask_->width + x]);
}

std::vector<bool> Canvas::find_drawn_cells() const {
  std::vector<bool> drawn(grid_.cells(), !picture_);
  for (int y = 0; picture_ && y < height_; ++y) {
    for (int x = 0; x < width_; ++x) {
      if (is_kept(x, y)) {
        continue;
      }
      // A pixel of a small picture spans several cells.
      for (int row = y * grid_.height / covered_height_;
           row * covered_height_ < (y + 1) * grid_.height; ++row) {
        for (int column = x * grid_.width / covered_width_;
             column * covered_width_ < (x + 1) * grid_.width; ++column) {
          drawn[row * grid_.width + column] = true;
        }
      }
    }
  }
  return drawn;
}

Image Canvas::finish(const Image& decoded) const {
  Image result = with_size(scaled_to(decoded, covered_width_, covered_height_), width_, height_);
  if (!picture_) {
    return result;
  }
  const int channels = std::max(result.channels, picture_->channels);
  result = with_channels(std::move(result), channels);
  const Image kept = with_channels(*picture_, channels);
  for (int y = 0; y < kept.height; ++y) {
    for (int x = 0; x < kept.width; ++x) {
      if (is_kept(x, y)) {
        std::copy_n(kept.pixel(x, y), channels, result.pixel(x, y));
      }
    }
  }
  return result;
}

}  // namespace dalle
