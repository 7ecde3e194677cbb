#pragma once

#include <torch/nn/module.h>
#include <torch/nn/modules/conv.h>

#include "core/error.h"
#include "core/image_size.h"
#include "kernels/attention_pattern.h"
#include "ops/convolution.h"

// The pieces that every image tokenizer is built from.
namespace dalle {

// A module that only gives its children a common prefix.
inline std::shared_ptr<torch::nn::Module> add_group(torch::nn::Module& parent,
                                                    const std::string& name) {
  return parent.register_module(name, std::make_shared<torch::nn::Module>());
}

inline torch::nn::Conv2d same_size_conv(int64_t from, int64_t to, int64_t size) {
  return torch::nn::Conv2d(torch::nn::Conv2dOptions(from, to, size).padding(size / 2));
}

// Runs a Conv2d or a ConvTranspose2d.
template <class Layer>
Tensor run_convolution(const Layer& layer, const Tensor& x) {
  const auto& shape = layer->options;
  return convolve(x, {.weight = layer->weight,
                      .bias = layer->bias,
                      .stride = shape.stride()->front(),
                      .padding = std::get<torch::ExpandingArray<2>>(shape.padding())->front(),
                      .transposed = shape.transposed()});
}

// The value of `value`, with the gradient going to `source`.
inline Tensor straight_through(const Tensor& value, const Tensor& source) {
  return (source - source.detach()) + value.detach();
}

// The paper keeps pixels this far from 0 and 1, where the logit-Laplace density has no value.
constexpr double kPixelMargin = 0.1;

inline Tensor within_margin(const Tensor& pixels) {
  return pixels * (1 - 2 * kPixelMargin) + kPixelMargin;
}

inline Tensor pixels_of_logits(const Tensor& logits) {
  return (logits.sigmoid() - kPixelMargin) / (1 - 2 * kPixelMargin);
}

inline Grid halved_grid(ImageSize size, int64_t halvings) {
  if (size.width % (1 << halvings) != 0 || size.height % (1 << halvings) != 0) {
    throw InputError("--image_size ", size.text(), " cannot be halved ", halvings,
                     " times, as the image tokenizer's layers do. Use a multiple of ",
                     1 << halvings, ".");
  }
  return {.height = size.height >> halvings, .width = size.width >> halvings};
}

}  // namespace dalle
