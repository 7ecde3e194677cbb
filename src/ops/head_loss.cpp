#include "dalle/ops/head_loss.h"

#include "autograd.h"
#include "dalle/kernels/cpu/cross_entropy.h"
#include "dalle/ops/linear.h"

namespace dalle {
namespace {

struct Settings {
  int64_t chunk_rows;
  torch::ScalarType compute_type;
  bool wants_gradients;
};

// Every chunk reads the whole weight and its gradient, so short chunks would be bound by memory.
int64_t default_chunk_rows(const Tensor& weight) {
  const int64_t logits_per_chunk = weight.is_cpu() ? 1 << 21 : 1 << 26;
  return std::clamp<int64_t>(logits_per_chunk / weight.size(0), 512, 4096);
}

// sum = keep * sum + left * right
void add_product(const Tensor& sum, bool keep, const Tensor& left, const Tensor& right) {
  if (sum.scalar_type() == left.scalar_type()) {
    multiply_into(sum, left, right, keep);
    return;
  }
  // The sum over a chunk could pass fp16's range, and loss scaling comes too late to help. The
  // product's own factor is applied before its result is rounded.
  constexpr double kHeadroom = 64;
  (keep ? sum : sum.zero_())
      .add_(torch::empty(sum.sizes(), left.options()).addmm_(left, right, 0, 1 / kHeadroom),
            kHeadroom);
}

// Of a chunk. The gradients are those of its summed loss, and are undefined unless wanted.
struct ChunkResult {
  Tensor loss;
  Tensor logit_grad;  // in the type of the products
  Tensor bias_grad;
};

ChunkResult score_with_kernel(const HeadLossInput& chunk, bool wants_gradients) {
  const auto [least, most] = chunk.targets.aminmax();
  TORCH_CHECK(least.item<int64_t>() >= 0 && most.item<int64_t>() < chunk.bias.numel(),
              "head_loss: expected targets below ", chunk.bias.numel());
  const Tensor logits = torch::empty({chunk.hidden.size(0), chunk.weight.size(0)});
  multiply_into(logits, chunk.hidden, chunk.weight.t());
  const Tensor losses = torch::empty({logits.size(0)});
  const Tensor bias_grad = torch::empty_like(chunk.bias);
  cross_entropy({.rows = rows_of(logits),
                 .logits = floats_of(logits),
                 .bias = floats_of(chunk.bias),
                 .targets = chunk.targets.contiguous().const_data_ptr<int64_t>(),
                 .losses = floats_of(losses),
                 .bias_grad = wants_gradients ? floats_of(bias_grad) : nullptr});
  return {.loss = losses.sum(), .logit_grad = logits, .bias_grad = bias_grad};
}

ChunkResult score_with_libtorch(const HeadLossInput& chunk, bool wants_gradients,
                                torch::ScalarType loss_type) {
  const Tensor columns = chunk.targets.unsqueeze(1);
  const Tensor log_probabilities =
      torch::linear(chunk.hidden, chunk.weight, chunk.bias).log_softmax(1, loss_type);
  const Tensor of_targets = log_probabilities.gather(1, columns);
  if (!wants_gradients) {
    return {.loss = -of_targets.sum()};
  }
  const Tensor logit_grad = log_probabilities.exp_().scatter_(1, columns, of_targets.expm1());
  return {.loss = -of_targets.sum(),
          .logit_grad = logit_grad.to(chunk.hidden.scalar_type()),
          .bias_grad = logit_grad.sum(0)};
}

struct HeadLoss : torch::autograd::Function<HeadLoss> {
  // The saved gradients are those of the summed loss. Dividing by the row count only in `backward`
  // keeps them clear of fp16's underflow.
  static Tensor forward(AutogradContext* context, const Tensor& hidden, const Tensor& weight,
                        const Tensor& bias, const Tensor& targets, Settings settings) {
    const AutocastScope explicit_types(hidden.device(), torch::kFloat);
    const Tensor narrow_weight = weight.to(settings.compute_type);
    const Tensor narrow_bias = bias.to(settings.compute_type);
    variable_list grads;
    if (settings.wants_gradients) {
      grads = {torch::empty_like(hidden), torch::empty_like(weight), torch::zeros_like(bias)};
    }
    const Tensor total = torch::zeros({}, weight.options());
    for (int64_t first = 0; first < hidden.size(0); first += settings.chunk_rows) {
      const int64_t last = first + settings.chunk_rows;
      const HeadLossInput chunk{.hidden = hidden.slice(0, first, last).to(settings.compute_type),
                                .weight = narrow_weight,
                                .bias = narrow_bias,
                                .targets = targets.slice(0, first, last)};
      const ChunkResult result =
          suits_cpu_kernels(chunk.hidden)
              ? score_with_kernel(chunk, settings.wants_gradients)
              : score_with_libtorch(chunk, settings.wants_gradients, weight.scalar_type());
      total.add_(result.loss);
      if (settings.wants_gradients) {
        const Tensor hidden_grad = torch::empty(chunk.hidden.sizes(), chunk.hidden.options());
        multiply_into(hidden_grad, result.logit_grad, narrow_weight);
        grads[0].slice(0, first, last).copy_(hidden_grad);
        add_product(grads[1], /*keep=*/first > 0, result.logit_grad.t(), chunk.hidden);
        grads[2].add_(result.bias_grad);
      }
    }
    context->save_for_backward(grads);
    return total / hidden.size(0);
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const variable_list grads = context->get_saved_variables();
    const Tensor factor = upstream[0] / grads[0].size(0);
    // In place, since the weight's can be the largest tensor of a step. So this runs only once.
    return {grads[0].mul_(factor), grads[1].mul_(factor), grads[2].mul_(factor), Tensor(),
            Tensor()};
  }
};

}  // namespace

Tensor head_loss(const HeadLossInput& input, int64_t chunk_rows) {
  const auto& [hidden, weight, bias, targets] = input;
  TORCH_CHECK(hidden.dim() == 2 && hidden.size(0) > 0 && bias.numel() == weight.size(0) &&
                  targets.dim() == 1 && hidden.size(0) == targets.size(0),
              "head_loss: expected hidden [rows, width] and targets [rows], got ", hidden.sizes(),
              " and ", targets.sizes());
  const torch::ScalarType autocast_type = AutocastScope::current_type(hidden.device());
  const Settings settings{
      .chunk_rows = chunk_rows > 0 ? chunk_rows : default_chunk_rows(weight),
      .compute_type = autocast_type == torch::kFloat ? weight.scalar_type() : autocast_type,
      .wants_gradients =
          torch::GradMode::is_enabled() &&
          (hidden.requires_grad() || weight.requires_grad() || bias.requires_grad())};
  return HeadLoss::apply(hidden, weight, bias, targets, settings);
}

Tensor plain_head_loss(const HeadLossInput& input) {
  const Tensor logits = torch::linear(input.hidden, input.weight, input.bias);
  return torch::cross_entropy_loss(logits.to(input.weight.scalar_type()), input.targets);
}

}  // namespace dalle
