#include "sample/canvas.h"

#include "image/transform.h"
#include "support/expectations.h"
#include "support/property.h"

namespace dalle {
namespace {

constexpr ImageGeometry kGeometry{
    .image_size = 16, .channels = 3, .grid = {.height = 4, .width = 4}};

Image noise_image(int width, int height, int channels) {
  Image image = Image::filled(width, height, channels, 0);
  RandomStream random(1, "picture");
  std::ranges::generate(image.bytes, [&] { return 1 + random.below(255); });
  return image;
}

TEST(Canvas, KeepsExactlyThePixelsOutsideTheMaskAtAnySize) {
  expect_property([] {
    const auto side = rc::gen::resize(100, rc::gen::inRange(3, 50));
    const Image picture = noise_image(*side, *side, *rc::gen::element(3, 4));
    Mask mask{.width = picture.width, .height = picture.height};
    mask.redrawn.resize(picture.bytes.size() / picture.channels);
    const int x = *side % picture.width;
    const int y = *side % picture.height;
    mask.redrawn[y * picture.width + x] = true;
    const int more = *rc::gen::element(0, 5);
    const Canvas canvas(kGeometry, {kGeometry.grid},
                        {.picture = picture, .mask = mask, .width = picture.width + more});
    const Grid grid = canvas.grid();
    RC_ASSERT(std::min(grid.height, grid.width) >= 4);
    RC_ASSERT(canvas.scaled_picture().value().width == 4 * grid.width);
    const int shorter = std::min(picture.width, picture.height);
    const std::vector<bool>& drawn = canvas.drawn_cells();
    RC_ASSERT(std::ranges::count(drawn, true) > 0);
    RC_ASSERT(more > 0 || shorter < 4 || std::ranges::count(drawn, true) <= 4);

    const Image result = canvas.finish(Image::filled(4 * grid.width, 4 * grid.height, 3, 0));
    RC_ASSERT(result.width == picture.width + more && result.height == picture.height);
    for (int row = 0; row < result.height; ++row) {
      for (int column = 0; column < result.width; ++column) {
        const bool is_new = column >= picture.width || (column == x && row == y);
        const uint8_t* pixel = result.pixel(column, row);
        const bool is_right =
            is_new ? pixel[0] == 0
                   : std::equal(pixel, pixel + picture.channels, picture.pixel(column, row));
        RC_ASSERT(is_right);
      }
    }
  });
}

TEST(Canvas, DrawsTheCellsThatTheMaskTouches) {
  Image strokes = Image::filled(16, 16, 4, 0);  // white on nothing, as a paint program saves it
  std::fill_n(strokes.pixel(7, 5), 8, 255);
  const Canvas canvas(
      kGeometry, {kGeometry.grid},
      {.picture = noise_image(16, 16, 3), .mask = Mask::where_white(strokes), .height = 17});
  EXPECT_THAT(canvas.drawn_cells(), testing::ElementsAre(0, 0, 0, 0,  //
                                                         0, 1, 1, 0,  //
                                                         0, 0, 0, 0,  //
                                                         0, 0, 0, 0,  //
                                                         1, 1, 1, 1));
}

TEST(Canvas, ScalesAPictureToCoverTheNearestTrainedShape) {
  const ImageGeometry geometry{.image_size = 24, .channels = 3, .grid = {6, 6}};
  const auto grid_for = [&](int width, int height) {
    const Image white = Image::filled(width, height, 3, 255);
    return Canvas(geometry, {{6, 6}, {4, 8}}, {.picture = white, .mask = Mask::where_white(white)})
        .grid();
  };
  EXPECT_EQ(grid_for(200, 100), (Grid{4, 8}));
  EXPECT_EQ(grid_for(160, 100), (Grid{5, 8}));
  EXPECT_EQ(grid_for(100, 150), (Grid{9, 6}));
}

TEST(Canvas, RefusesWhatItCannotDraw) {
  const auto with = [](const Canvas::Request& request, ImageGeometry geometry = kGeometry) {
    return [=] { return Canvas(geometry, {geometry.grid}, request).width(); };
  };
  const Image picture = noise_image(20, 20, 3);
  expect_refused(with({.width = 15}), "16 x 16 pixels or more");
  expect_refused(with({.picture = picture}), "nothing to draw");
  expect_refused(
      with({.picture = picture, .mask = Mask::where_white(Image::filled(20, 20, 3, 127))}),
      "nothing to draw");
  expect_refused(
      with({.picture = picture, .mask = Mask::where_white(Image::filled(9, 20, 3, 255))}),
      "same size");
  expect_refused(with({.picture = picture, .width = 19, .height = 30}), "that size or more");
  expect_refused(with({.picture = noise_image(1, 1, 3), .width = 4096}), "limit");
  expect_refused(with({.width = 32}, {.image_size = 16, .grid = {.height = 5, .width = 4}}),
                 "two scales");
}

}  // namespace
}  // namespace dalle
