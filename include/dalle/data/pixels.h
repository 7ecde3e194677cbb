#pragma once

#include <torch/types.h>

#include "dalle/image/image.h"
#include "dalle/runtime/transfer.h"

// The only conversions between bytes and the [0, 1] pixels that the models take and give.
namespace dalle {

// bytes [batch, height, width, channels] -> [batch, channels, height, width] on `device`
torch::Tensor to_pixels(const torch::Tensor& bytes, torch::Device device);
// A batch of one.
torch::Tensor to_pixels(const Image& image, torch::Device device);

// Clamps and rounds to nearest. No contrast is stretched.
std::vector<Image> to_images(const torch::Tensor& pixels);

}  // namespace dalle
