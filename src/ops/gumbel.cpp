#include "dalle/ops/gumbel.h"

#include "autograd.h"

namespace dalle {
namespace {

struct GumbelSoftmax : torch::autograd::Function<GumbelSoftmax> {
  static Tensor forward(AutogradContext* context, const Tensor& logits, double temperature,
                        NoiseKey noise) {
    Tensor weights = torch::empty_like(logits);
    gumbel_softmax_rows({.rows = rows_of(logits),
                         .logits = floats_of(logits),
                         .seed = noise.seed,
                         .first_sample = noise.first_sample,
                         .rows_per_sample = rows_of(logits).count / logits.size(0),
                         .temperature = static_cast<float>(temperature)},
                        floats_of(weights));
    context->save_for_backward({weights});
    context->saved_data["temperature"] = temperature;
    return weights;
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const Tensor grad = torch::_softmax_backward_data(
        upstream[0], context->get_saved_variables()[0], -1, torch::kFloat);
    return {grad.mul_(1 / context->saved_data["temperature"].toDouble()), Tensor(), Tensor()};
  }
};

}  // namespace

Tensor gumbel_softmax(const Tensor& logits, double temperature, const NoiseKey& noise) {
  TORCH_CHECK(logits.dim() > 1, "gumbel_softmax: expected [samples, ..., candidates], got ",
              logits.sizes());
  return suits_cpu_kernels(logits) ? GumbelSoftmax::apply(logits.contiguous(), temperature, noise)
                                   : plain_gumbel_softmax(logits, temperature, noise);
}

Tensor plain_gumbel_softmax(const Tensor& logits, double temperature, const NoiseKey& noise) {
  return gumbel_noise(noise, logits.sizes(), logits.device())
      .to(logits.scalar_type())
      .add_(logits)
      .div_(temperature)
      .softmax(-1);
}

Tensor gumbel_draw(const Tensor& logits, double temperature, CandidateFilter filter,
                   const NoiseKey& noise) {
  Tensor tokens = torch::empty({logits.size(0), logits.size(1)}, torch::kLong);
  for (int64_t prompt = 0; prompt < logits.size(0); ++prompt) {
    const Tensor rows = logits[prompt].contiguous();
    draw_candidates({.rows = rows_of(rows),
                     .logits = floats_of(rows),
                     .seed = noise.seed,
                     .first_sample = noise.first_sample,
                     .temperature = static_cast<float>(temperature)},
                    filter, tokens.data_ptr<int64_t>() + prompt * logits.size(1));
  }
  return tokens;
}

}  // namespace dalle
