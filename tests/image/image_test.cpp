#include <numeric>

#include "image/codec.h"
#include "image/grid.h"
#include "image/transform.h"
#include "support/expectations.h"
#include "support/scratch.h"

namespace dalle {
namespace {

using testing::ElementsAre;

// One channel, in which pixel i has the value i.
Image numbered(int width, int height) {
  Image image = Image::filled(width, height, 1, 0);
  std::iota(image.bytes.begin(), image.bytes.end(), 0);
  return image;
}

// Seen upright over white, each of these is red or dark on the left and white on the right.
TEST(Codec, EveryFormatLooksAsInAViewer) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(test_data("pictures"))) {
    const Image image = with_channels(read_image(file.path()), 3);
    for (const int y : {2, image.height - 3}) {
      EXPECT_LT(image.pixel(2, y)[1], 100) << file;
      EXPECT_GT(image.pixel(image.width - 3, y)[1], 230) << file;
    }
    ++count;
  }
  EXPECT_EQ(count, 8);
}

TEST(Codec, FilesCutShortAreRefused) {
  for (const auto& file : std::filesystem::directory_iterator(test_data("pictures"))) {
    const std::string bytes = contents(file.path());
    SCOPED_TRACE(file.path());
    expect_refused([&] { decode_image(bytes.substr(0, bytes.size() - 30)); }, "damaged");
  }
  expect_refused([] { decode_image(""); }, "empty");
  expect_refused([] { decode_image("<html>"); }, "not a JPEG");
}

TEST(Codec, AJpegIsDecodedAtTheSmallestScaleThatIsLargeEnough) {
  const std::string bytes = contents(test_data("pictures/phone.jpg"));
  const Image whole = decode_image(bytes);
  const int side = std::min(whole.width, whole.height);
  EXPECT_EQ(decode_image(bytes, side / 2 + 1), whole);
  const Image quarter = decode_image(bytes, side / 4);
  EXPECT_EQ(quarter.width, (whole.width + 3) / 4);
  const auto near = [](int left, int right) { return std::abs(left - right) <= 8; };
  EXPECT_TRUE(std::ranges::equal(crop_and_resize(quarter, {}, 2).bytes,
                                 crop_and_resize(whole, {}, 2).bytes, near));
}

TEST(Codec, EveryFormatIsTurnedAsItsExifSays) {
  for (const char* name : {"turned.png", "turned.webp", "commented.jpg"}) {
    const Image image = read_image(test_data("awkward") / name);
    EXPECT_EQ(std::pair(image.width, image.height), std::pair(8, 16)) << name;
    EXPECT_LT(*image.pixel(4, 2), *image.pixel(4, 13)) << name;
  }
}

TEST(Codec, EveryKindOfPngAndJpegGivesTheSamePicture) {
  for (const char* name :
       {"palette.png", "deep.png", "grey_alpha.png", "progressive.jpg", "frames.gif"}) {
    const Image image = with_channels(read_image(test_data("awkward") / name), 3);
    EXPECT_NEAR(image.pixel(2, 4)[1], 64, 3) << name;
    EXPECT_NEAR(image.pixel(13, 4)[1], 255, 3) << name;
  }
}

TEST(Codec, DamageThatTheDecodersPassOverIsRefused) {
  std::string jpeg = contents(test_data("pictures/phone.jpg"));
  jpeg.insert(jpeg.find("\xff\xdb"), "stray");
  EXPECT_EQ(decode_image(jpeg), read_image(test_data("pictures/phone.jpg")));
  expect_refused([&] { decode_image(jpeg.substr(0, jpeg.size() - 30)); }, "truncated");
  std::string png = contents(test_data("pictures/alpha.png"));
  png[png.find("IDAT") + 20] ^= 1;
  expect_refused([&] { decode_image(png); }, "damaged PNG");
}

TEST(Codec, PngKeepsEveryByte) {
  const Scratch scratch;
  Image image = numbered(24, 5);
  image.width = 6;
  image.channels = 4;
  write_png(scratch / "a.png", image);
  EXPECT_EQ(read_image(scratch / "a.png"), image);
}

TEST(Transform, EachExifOrientationIsUndone) {
  const std::vector<std::vector<uint8_t>> upright{
      {0, 1, 2, 3, 4, 5}, {2, 1, 0, 5, 4, 3}, {5, 4, 3, 2, 1, 0}, {3, 4, 5, 0, 1, 2},
      {0, 3, 1, 4, 2, 5}, {3, 0, 4, 1, 5, 2}, {5, 2, 4, 1, 3, 0}, {2, 5, 1, 4, 0, 3}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    EXPECT_EQ(apply_orientation(numbered(3, 2), orientation).bytes, upright[orientation - 1])
        << orientation;
  }
}

TEST(Transform, CropsTheSquareThatWasAskedFor) {
  EXPECT_THAT(crop_and_resize(numbered(4, 2), {}, 2).bytes, ElementsAre(1, 2, 5, 6));
  EXPECT_THAT(crop_and_resize(numbered(4, 4), {.area = 0.25, .x = 1, .y = 0}, 2).bytes,
              ElementsAre(2, 3, 6, 7));
}

TEST(Transform, PaddingKeepsTheWholePicture) {
  EXPECT_THAT(crop_and_resize(numbered(3, 3), {}, {3, 1}).bytes, ElementsAre(3, 4, 5));
  EXPECT_THAT(pad_and_resize(numbered(1, 1), {}, {3, 1}).bytes, ElementsAre(255, 0, 255));
  EXPECT_THAT(pad_and_resize(numbered(3, 1), {}, 3).bytes,
              ElementsAre(255, 255, 255, 0, 1, 2, 255, 255, 255));
  EXPECT_THAT(pad_and_resize(numbered(1, 1), {.area = 0.25, .x = 1, .y = 0}, 2).bytes,
              ElementsAre(255, 0, 255, 255));
  const Image thread = pad_and_resize(Image::filled(1, 5000, 4, 255), {}, 3);
  EXPECT_EQ(thread.pixel(0, 1)[3], 0);
  EXPECT_EQ(thread.pixel(1, 1)[3], 255);
}

TEST(Transform, ShrinkingAveragesFineStripes) {
  Image stripes = Image::filled(60, 60, 1, 0);
  for (size_t index = 0; index < stripes.bytes.size(); index += 2) {
    stripes.bytes[index] = 200;
  }
  EXPECT_NEAR(*crop_and_resize(stripes, {}, 12).pixel(6, 6), 100, 5);
}

TEST(Transform, AHiddenColourDoesNotBleed) {
  Image image = Image::filled(2, 2, 4, 0);
  image.bytes = {255, 0, 0, 255, 0, 255, 0, 0, 255, 0, 0, 255, 0, 255, 0, 0};
  EXPECT_THAT(crop_and_resize(image, {}, 1).bytes, ElementsAre(255, 0, 0, 128));
}

TEST(Grid, PlacesPicturesRowByRowAndPrintsLabels) {
  const Image grid = make_grid(
      {Image::filled(4, 4, 3, 10), Image::filled(4, 4, 3, 20), Image::filled(4, 4, 3, 30)});
  EXPECT_THAT(
      (std::vector{*grid.pixel(3, 3), *grid.pixel(9, 3), *grid.pixel(3, 9), *grid.pixel(9, 9)}),
      ElementsAre(10, 20, 30, 255));

  const auto ink = [](const std::string& label) {
    return std::ranges::count(
        make_labelled_grid({{.label = label, .images = {Image::filled(8, 8, 3, 99)}}}, 1).bytes, 0);
  };
  EXPECT_EQ(ink(""), 0);
  EXPECT_GT(ink("赤" + std::string(500, '#')), ink("a"));
}

}  // namespace
}  // namespace dalle
