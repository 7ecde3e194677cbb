// Pillow's bilinear filter. stb_image_resize is not used: at some ratios it aborts the process.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "image/transform.h"

// The dynamic linker picks the copy that suits the processor. Both give the same bits.
#ifdef __x86_64__
#define DALLE_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define DALLE_WIDE_VECTORS
#endif

namespace dalle {
namespace {

constexpr int kAlpha = 3;

// The source pixels behind one result pixel, along either axis.
struct Taps {
  int first = 0;
  std::vector<float> weights;
};

// A triangle that widens as the picture shrinks, so that every source pixel counts.
std::vector<Taps> triangle_taps(int from, int to) {
  const double scale = static_cast<double>(from) / to;
  const double radius = std::max(scale, 1.0);
  std::vector<Taps> all(to);
  for (int index = 0; index < to; ++index) {
    const double centre = (index + 0.5) * scale;
    Taps& taps = all[index];
    taps.first = std::max(0, static_cast<int>(std::lround(centre - radius)));
    const int end = std::min(from, static_cast<int>(std::lround(centre + radius)));
    float sum = 0;
    for (int source = taps.first; source < end; ++source) {
      sum += taps.weights.emplace_back(std::max(0.0, 1 - std::abs(source + 0.5 - centre) / radius));
    }
    for (float& weight : taps.weights) {
      weight /= sum;
    }
  }
  return all;
}

// Colours are weighted by their alpha, so that hidden ones do not bleed into an edge.
DALLE_WIDE_VECTORS void add_row(std::span<const uint8_t> row, int channels, float weight,
                                float* __restrict sums) {
  if (channels <= kAlpha) {
    for (size_t index = 0; index < row.size(); ++index) {
      sums[index] += weight * static_cast<float>(row[index]);
    }
    return;
  }
  for (size_t index = 0; index < row.size(); ++index) {
    const int factor = index % 4 == kAlpha ? 1 : row[index | kAlpha];
    sums[index] += weight * static_cast<float>(row[index] * factor);
  }
}

// A pixel is one vector, whose spare lanes hold parts of the next. So both rows need three spare
// elements at their ends.
void shrink_row(const float* row, const std::vector<Taps>& all, int channels,
                float* __restrict out) {
  using Pixel = float __attribute__((vector_size(4 * sizeof(float))));
  for (const Taps& taps : all) {
    Pixel sum{};
    const float* source = row + static_cast<ptrdiff_t>(taps.first) * channels;
    for (const float weight : taps.weights) {
      Pixel pixel;
      std::memcpy(&pixel, source, sizeof(pixel));
      sum += weight * pixel;
      source += channels;
    }
    if (channels > kAlpha && sum[kAlpha] > 0) {
      sum /= Pixel{sum[kAlpha], sum[kAlpha], sum[kAlpha], 1};
    }
    sum += 0.5F;  // so that cutting the fraction off rounds
    std::memcpy(out, &sum, sizeof(sum));
    out += channels;
  }
}

DALLE_WIDE_VECTORS void cut_to_bytes(const float* values, size_t count, uint8_t* __restrict bytes) {
  for (size_t index = 0; index < count; ++index) {
    bytes[index] = static_cast<uint8_t>(static_cast<int>(values[index]));
  }
}

struct Region {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

Image resize_region(const Image& image, const Region& region, int width, int height) {
  const uint8_t* corner = image.pixel(region.x, region.y);
  Image result = Image::filled(width, height, image.channels, 0);
  if (region.width == width && region.height == height) {
    for (int y = 0; y < height; ++y) {
      std::copy_n(corner + image.offset(0, y), result.offset(width, 0), result.pixel(0, y));
    }
    return result;
  }
  const std::vector<Taps> across = triangle_taps(region.width, width);
  const bool is_square = region.width == region.height && width == height;
  const std::vector<Taps> own_down =
      is_square ? std::vector<Taps>() : triangle_taps(region.height, height);
  const std::vector<Taps>& down = is_square ? across : own_down;
  const size_t source_width = image.offset(region.width, 0);
  std::vector<float> mixed(source_width + 3);
  std::vector<float> shrunk(result.offset(width, 0) + 3);
  for (int y = 0; y < height; ++y) {
    std::ranges::fill(mixed, 0.0F);
    int source = down[y].first;
    for (const float weight : down[y].weights) {
      add_row({corner + image.offset(0, source++), source_width}, image.channels, weight,
              mixed.data());
    }
    shrink_row(mixed.data(), across, image.channels, shrunk.data());
    cut_to_bytes(shrunk.data(), result.offset(width, 0), result.pixel(0, y));
  }
  return result;
}

int scaled(double length, double factor) {
  return std::max(1, static_cast<int>(std::lround(length * factor)));
}

}  // namespace

SquareCrop SquareCrop::draw(double least_area, RandomStream& random) {
  if (least_area >= 1) {
    return {};
  }
  return {.area = std::lerp(least_area, 1.0, random.uniform()),
          .x = random.uniform(),
          .y = random.uniform()};
}

Image resize(const Image& image, int width, int height) {
  return resize_region(image, {.width = image.width, .height = image.height}, width, height);
}

Image crop_and_resize(const Image& image, SquareCrop crop, ImageSize size) {
  const double share = std::sqrt(crop.area);
  const int width =
      scaled(std::min<double>(image.width, 1.0 * image.height * size.width / size.height), share);
  const int height =
      scaled(std::min<double>(image.height, 1.0 * image.width * size.height / size.width), share);
  return resize_region(image,
                       {.x = static_cast<int>(std::lround(crop.x * (image.width - width))),
                        .y = static_cast<int>(std::lround(crop.y * (image.height - height))),
                        .width = width,
                        .height = height},
                       size.width, size.height);
}

Image pad_and_resize(const Image& image, SquareCrop place, ImageSize size) {
  const int width = scaled(size.width, std::sqrt(place.area));
  const int height = scaled(size.height, std::sqrt(place.area));
  const double scale = std::min(1.0 * width / image.width, 1.0 * height / image.height);
  const Image picture = resize(image, scaled(image.width, scale), scaled(image.height, scale));
  const int left =
      static_cast<int>(std::lround(place.x * (size.width - width))) + (width - picture.width) / 2;
  const int top = static_cast<int>(std::lround(place.y * (size.height - height))) +
                  (height - picture.height) / 2;
  Image result =
      Image::filled(size.width, size.height, image.channels, image.channels > kAlpha ? 0 : 255);
  for (int y = 0; y < picture.height; ++y) {
    std::copy_n(picture.pixel(0, y), picture.offset(picture.width, 0), result.pixel(left, top + y));
  }
  return result;
}

Image fit_to_size(const Image& image, Fit fit, SquareCrop crop, ImageSize size) {
  return fit == Fit::kPad ? pad_and_resize(image, crop, size) : crop_and_resize(image, crop, size);
}

}  // namespace dalle
