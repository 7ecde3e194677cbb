#include "dalle/sample/decoding_weights.h"

#include "dalle/ops/cpu_kernels.h"

namespace dalle {

using torch::Tensor;

const Choices<WeightFormat>& weight_format_names() {
  static const Choices<WeightFormat> names{{"fp32", WeightFormat::kFloat32},
                                           {"bf16", WeightFormat::kBFloat16},
                                           {"int8", WeightFormat::kInt8}};
  return names;
}

void declare_weights_option(OptionSet& options, WeightFormat& format) {
  options.begin_group("Runtime", Lifetime::kInvocation);
  options.add_choice("weights", format, weight_format_names(),
                     "How a CPU stores the weights while it samples; smaller is faster");
}

DecodingWeights::DecodingWeights(Transformer& model, std::optional<WeightFormat> format)
    : model_(model) {
  const torch::ScalarType autocast_type = AutocastScope::current_type(model.device());
  for (const torch::nn::Linear& layer : model.decoding_projections()) {
    const Tensor& weight = layer->weight;
    if (format && weight.is_cpu()) {
      bytes_ +=
          packed_.try_emplace(weight.const_data_ptr(), floats_of(weight), rows_of(weight), *format)
              .first->second.bytes();
      continue;
    }
    for (const Tensor& tensor : layer->parameters()) {
      Tensor& copy = narrowed_[tensor.const_data_ptr()];
      if (!copy.defined()) {
        copy = autocast_type == torch::kFloat ? tensor.detach() : tensor.detach().to(autocast_type);
      }
    }
  }
}

Tensor DecodingWeights::project(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  if (!packed()) {
    return torch::linear(x, narrowed_.at(weight.const_data_ptr()),
                         bias.defined() ? narrowed_.at(bias.const_data_ptr()) : bias);
  }
  TORCH_CHECK(x.size(-1) == weight.size(1), "project: expected a width of ", weight.size(1),
              ", got ", x.sizes());
  at::DimVector shape(x.sizes());
  shape.back() = weight.size(0);
  Tensor output = torch::empty(shape, x.options());
  packed_.at(weight.const_data_ptr())
      .multiply(floats_of(x.contiguous()), rows_of(x).count,
                bias.defined() ? floats_of(bias) : nullptr, floats_of(output));
  return output;
}

}  // namespace dalle
