#include "models/inference_weights.h"

#include "models/lora.h"
#include "runtime/autocast.h"
#include "runtime/memory.h"
#include "runtime/op_table.h"

namespace dalle {

const Choices<WeightFormat>& weight_format_names() {
  static const Choices<WeightFormat> names{{"fp32", WeightFormat::kFloat32},
                                           {"bf16", WeightFormat::kBFloat16},
                                           {"int8", WeightFormat::kInt8}};
  return names;
}

void declare_weights_option(OptionSet& options, WeightFormat& format) {
  options.begin_group("Runtime", Lifetime::kInvocation);
  options.add_choice(
      "weights", format, weight_format_names(),
      "Weight dtype for sampling; smaller is faster. A GPU follows --precision, but for int8");
}

InferenceWeights::InferenceWeights(ImageTokenModel& model, std::optional<WeightFormat> format)
    : model_(model) {
  const torch::Device device = model.device();
  const bool packs = format && device.is_cpu() && !has_kernel(Op::kMatrixVector, device);
  const torch::ScalarType autocast_type = AutocastScope::current_type(device);
  for (const torch::nn::Linear& layer : model.decoding_projections()) {
    const Tensor& weight = layer->weight;
    if (model.is_sharded(weight)) {
      continue;
    }
    const void* key = weight.const_data_ptr();
    if (packs) {
      // The sums are in fp32 either way, so widening the weights would only double their size.
      const bool stays_narrow =
          format == WeightFormat::kFloat32 && weight.scalar_type() == torch::kBFloat16;
      bytes_ += packed_.try_emplace(key, weight, stays_narrow ? WeightFormat::kBFloat16 : *format)
                    .first->second.bytes();
      release_mapped(weight);
      continue;
    }
    type_ = autocast_type == torch::kFloat ? c10::promoteTypes(weight.scalar_type(), torch::kFloat)
                                           : autocast_type;
    bytes_ += unpacked_.try_emplace(key, weight, type_, format == WeightFormat::kInt8)
                  .first->second.bytes();
    if (layer->bias.defined()) {
      biases_[layer->bias.const_data_ptr()] = layer->bias.detach().to(type_);
    }
  }
}

Tensor InferenceWeights::project(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  if (model_.is_sharded(weight)) {
    return model_.project(x, weight, bias);
  }
  const void* key = weight.const_data_ptr();
  const Tensor output =
      packed() ? packed_.at(key)(x, bias)
               : unpacked_.at(key)(x, bias.defined() ? biases_.at(bias.const_data_ptr()) : bias);
  return model_.lora() ? model_.lora()->adapt(output, x, weight) : output;
}

}  // namespace dalle
