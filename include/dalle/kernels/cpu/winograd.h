#pragma once

#include <cstdint>
#include <vector>

// Winograd's minimal filtering (Lavin and Gray 2016). A tile of pixels is carried to a few points,
// at each of which a convolution is one matrix product over the channels. For 4 x 4 results that
// takes 36 multiplications instead of a 3 x 3 filter's 144, and 100 instead of a 4 x 4 one's 256.
//
// The gradients, and the transposed convolution, are the same steps transposed.
namespace dalle {

// Both pad by one pixel.
enum class WinogradFilter : uint8_t {
  kSame3,     // 3 x 3
  kHalving4,  // 4 x 4 with stride 2, as 2 x 2 filters on the four phases of the input
};

// Of a convolution that is not transposed.
enum class WinogradSide : uint8_t { kInput, kOutput };

constexpr int64_t kWinogradTile = 4;

// Images of [batch, height, width, channels], and their tiles as
// [points, batch * tiles down * tiles across, phases, channels].
struct WinogradLayout {
  WinogradFilter filter = WinogradFilter::kSame3;
  WinogradSide side = WinogradSide::kInput;
  int64_t batch = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  int64_t stride() const {
    return filter == WinogradFilter::kHalving4 && side == WinogradSide::kInput ? 2 : 1;
  }
  int64_t phases() const { return stride() * stride(); }
  int64_t points() const { return filter == WinogradFilter::kSame3 ? 36 : 25; }
  int64_t tiles_down() const { return (height / stride() + kWinogradTile - 1) / kWinogradTile; }
  int64_t tiles_across() const { return (width / stride() + kWinogradTile - 1) / kWinogradTile; }
  int64_t tiles() const { return batch * tiles_down() * tiles_across(); }
};

void images_to_points(const WinogradLayout& layout, const float* images, float* points);
// The transpose. Each pixel starts from `bias`, which is [channels].
void points_to_images(const WinogradLayout& layout, const float* points, const float* bias,
                      float* images);

// [points along one axis, taps along one axis], which carries a filter to the points.
std::vector<double> winograd_filter_matrix(WinogradFilter filter);

}  // namespace dalle
