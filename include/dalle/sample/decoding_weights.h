#pragma once

#include <unordered_map>

#include "dalle/kernels/cpu/packed_matrix.h"
#include "dalle/models/transformer/transformer.h"

namespace dalle {

const Choices<WeightFormat>& weight_format_names();
void declare_weights_option(OptionSet& options, WeightFormat& format);

// Copies of the matrices that a decoding step reads, made once for all prompts. On the CPU they are
// packed for our kernel, in `format`. Otherwise, or without a format, they are in the precision of
// the surrounding AutocastScope, for LibTorch.
class DecodingWeights {
 public:
  explicit DecodingWeights(Transformer& model,
                           std::optional<WeightFormat> format = WeightFormat::kFloat32);

  Transformer& model() const { return model_; }
  bool packed() const { return !packed_.empty(); }
  // What one step reads, if they are packed.
  int64_t bytes() const { return bytes_; }

  // As torch::linear. `weight` is one of the model's, and only says which copy is meant.
  torch::Tensor project(const torch::Tensor& x, const torch::Tensor& weight,
                        const torch::Tensor& bias) const;

 private:
  Transformer& model_;
  std::unordered_map<const void*, PackedMatrix> packed_;
  std::unordered_map<const void*, torch::Tensor> narrowed_;
  int64_t bytes_ = 0;
};

}  // namespace dalle
