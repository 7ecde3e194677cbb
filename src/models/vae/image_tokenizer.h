#pragma once

#include "core/image_size.h"
#include "core/options.h"
#include "kernels/attention_pattern.h"
#include "models/footprint.h"
#include "runtime/tensor.h"

namespace dalle {

struct ImageGeometry {
  int image_size = 0;
  int channels = 0;
  Grid grid;
  int64_t codebook_size = 0;
  int image_width = 0;

  ImageSize size() const { return {image_width, image_size}; }
  // In pixels.
  int cell_side() const { return size().width / grid.width; }
  // Then the grid has more rows than the picture.
  bool has_two_scales() const { return grid.height * cell_side() != image_size; }
};

// Of an encoder's convolutions. Below fp32, some tokens change.
enum class EncodingPrecision : uint8_t { kFloat32, kTensorFloat32, kBFloat16 };

// Turns pictures into grids of tokens and back.
class ImageTokenizer : public torch::nn::Module {
 public:
  virtual ImageGeometry geometry() const = 0;

  // What `make_image_tokenizer` needs to build this network again.
  virtual std::string type() const = 0;
  virtual OptionValues settings() const = 0;

  // Both run in fp32 and without gradients, whatever scope they are called in.
  // pixels [batch, channels, height, width] in [0, 1]  <->  tokens [batch, cells], row by row
  Tensor encode(const Tensor& pixels);
  Tensor decode(const Tensor& tokens);
  Tensor encode_in(EncodingPrecision precision, const Tensor& pixels);
  // The same for a picture of any whole number of cells, unless the tokenizer has two scales:
  // pixels [batch, channels, height, width]  <->  tokens [batch, rows, columns]
  Tensor encode_any_size(const Tensor& pixels,
                         EncodingPrecision precision = EncodingPrecision::kFloat32);
  Tensor decode_any_size(const Tensor& tokens);
  // As `decode`, but in the caller's precision, with gradients, and not clamped.
  Tensor decode_for_training(const Tensor& tokens);
  // What the decoder reads for each token, [codebook_size, any width].
  virtual Tensor code_vectors() const { throw std::logic_error("override code_vectors"); }

 private:
  // The tokens here are [batch, grid height, grid width], and the pixels need not be clamped.
  virtual Tensor encode_grid(const Tensor& pixels) = 0;
  virtual Tensor decode_grid(const Tensor& tokens) = 0;
};

std::shared_ptr<ImageTokenizer> make_image_tokenizer(const std::string& type,
                                                     const OptionValues& settings);

}  // namespace dalle
