// Pillow's bilinear filter. stb_image_resize is not used: at some ratios it aborts the process.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "dalle/image/transform.h"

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

}  // namespace

SquareCrop SquareCrop::draw(double least_area, RandomStream& random) {
  if (least_area >= 1) {
    return {};
  }
  return {.area = std::lerp(least_area, 1.0, random.uniform()),
          .x = random.uniform(),
          .y = random.uniform()};
}

Image crop_and_resize(const Image& image, SquareCrop crop, int size) {
  const int short_side = std::min(image.width, image.height);
  const int side = std::max(1, static_cast<int>(std::lround(short_side * std::sqrt(crop.area))));
  const uint8_t* corner =
      image.pixel(static_cast<int>(std::lround(crop.x * (image.width - side))),
                  static_cast<int>(std::lround(crop.y * (image.height - side))));
  Image result = Image::filled(size, size, image.channels, 0);
  if (side == size) {
    for (int y = 0; y < size; ++y) {
      std::copy_n(corner + image.offset(0, y), size * image.channels, result.pixel(0, y));
    }
    return result;
  }
  const std::vector<Taps> taps = triangle_taps(side, size);
  const size_t source_width = static_cast<size_t>(side) * image.channels;
  std::vector<float> mixed(source_width + 3);
  std::vector<float> shrunk(result.offset(size, 0) + 3);
  for (int y = 0; y < size; ++y) {
    std::ranges::fill(mixed, 0.0F);
    int source = taps[y].first;
    for (const float weight : taps[y].weights) {
      add_row({corner + image.offset(0, source++), source_width}, image.channels, weight,
              mixed.data());
    }
    shrink_row(mixed.data(), taps, image.channels, shrunk.data());
    cut_to_bytes(shrunk.data(), result.offset(size, 0), result.pixel(0, y));
  }
  return result;
}

}  // namespace dalle
