#pragma once

#include <torch/types.h>

#include "dalle/image/image.h"

// The only conversions between bytes and the [0, 1] pixels that the models take and give.
namespace dalle {

// From the CPU, through pinned memory, so that the host does not wait for a GPU.
torch::Tensor to_device(const torch::Tensor& tensor, torch::Device device);

// bytes [batch, height, width, channels] -> [batch, channels, height, width] on `device`
torch::Tensor to_pixels(const torch::Tensor& bytes, torch::Device device);

// Clamps and rounds to nearest. No contrast is stretched.
std::vector<Image> to_images(const torch::Tensor& pixels);

}  // namespace dalle
