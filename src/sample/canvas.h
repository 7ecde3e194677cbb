#pragma once

#include <optional>

#include "image/image.h"
#include "models/aspect_buckets.h"

namespace dalle {

// The longest side of a picture that is edited or drawn.
constexpr int kMaxCanvasSide = 4096;

// Where to redraw: one flag for each pixel, row by row.
struct Mask {
  int width = 0;
  int height = 0;
  std::vector<bool> redrawn;

  // Where it is lighter than mid grey, seen over black.
  static Mask where_white(const Image& image);
  static Mask where_transparent(const Image& image);
  bool any() const;
};

// A picture of another size than the model's, or one that keeps pixels of a given picture. That
// sits at the top left, and the model sees it scaled so that it just covers the nearest trained
// shape. It needs no model, so any thread may use it.
class Canvas {
 public:
  struct Request {
    std::optional<Image> picture;
    std::optional<Mask> mask;
    std::optional<int64_t> width;  // the picture's, or else the model's
    std::optional<int64_t> height;

    // Then it needs no canvas.
    bool is_plain(const ImageGeometry& geometry) const {
      const ImageSize size = geometry.size();
      return !picture && width.value_or(size.width) == size.width &&
             height.value_or(size.height) == size.height;
    }
  };

  // An InputError if the request makes no sense. `grids` are the model's, by aspect bucket.
  Canvas(const ImageGeometry& geometry, const std::vector<Grid>& grids, Request request);

  int width() const { return width_; }
  int height() const { return height_; }
  Grid grid() const { return grid_; }
  // What the image tokenizer should encode, if there is a given picture.
  const std::optional<Image>& scaled_picture() const { return scaled_picture_; }
  // By cell: whether any of its pixels is to be drawn.
  const std::vector<bool>& drawn_cells() const { return drawn_cells_; }

  // From the decoded grid to the result, which has exactly the pixels that are kept.
  Image finish(const Image& decoded) const;

 private:
  void check_picture() const;
  // So many pixels of the result span so many cells.
  std::pair<int64_t, int64_t> scale(const std::vector<Grid>& grids) const;
  bool is_kept(int x, int y) const;
  std::vector<bool> find_drawn_cells() const;

  ImageGeometry geometry_;
  std::optional<Image> picture_;
  std::optional<Mask> mask_;
  int width_;
  int height_;
  Grid grid_;
  // What the grid covers, in the result's pixels: a little more, unless that is whole cells.
  int covered_width_;
  int covered_height_;
  std::optional<Image> scaled_picture_;
  std::vector<bool> drawn_cells_;
};

}  // namespace dalle
