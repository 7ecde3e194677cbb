#include "dalle/ops/head_loss.h"

#include <torch/csrc/autograd/custom_function.h>

#include "dalle/runtime/autocast.h"

namespace dalle {
namespace {

using torch::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Settings {
  int64_t chunk_rows;
  torch::ScalarType compute_type;
  bool wants_gradients;
};

// Every chunk reads the whole weight and its gradient, so short chunks would be bound by memory.
int64_t default_chunk_rows(const Tensor& weight) {
  const int64_t logits_per_chunk = weight.is_cpu() ? 1 << 21 : 1 << 26;
  return std::clamp<int64_t>(logits_per_chunk / weight.size(0), 256, 4096);
}

void add_product(const Tensor& sum, const Tensor& left, const Tensor& right) {
  if (sum.scalar_type() == left.scalar_type()) {
    sum.addmm_(left, right);
    return;
  }
  // The sum over a chunk could pass fp16's range, and loss scaling comes too late to help. The
  // product's own factor is applied before its result is rounded.
  constexpr double kHeadroom = 64;
  sum.add_(torch::empty(sum.sizes(), left.options()).addmm_(left, right, 0, 1 / kHeadroom),
           kHeadroom);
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
      grads = {torch::empty_like(hidden), torch::zeros_like(weight), torch::zeros_like(bias)};
    }
    const Tensor total = torch::zeros({}, weight.options());
    for (int64_t first = 0; first < hidden.size(0); first += settings.chunk_rows) {
      const int64_t last = first + settings.chunk_rows;
      const Tensor rows = hidden.slice(0, first, last).to(settings.compute_type);
      const Tensor columns = targets.slice(0, first, last).unsqueeze(1);
      const Tensor log_probabilities =
          torch::linear(rows, narrow_weight, narrow_bias).log_softmax(1, weight.scalar_type());
      const Tensor of_targets = log_probabilities.gather(1, columns);
      total.sub_(of_targets.sum());
      if (settings.wants_gradients) {
        const Tensor logit_grad = log_probabilities.exp_().scatter_(1, columns, of_targets.expm1());
        const Tensor narrow_grad = logit_grad.to(settings.compute_type);
        grads[0].slice(0, first, last).copy_(narrow_grad.mm(narrow_weight));
        add_product(grads[1], narrow_grad.t(), rows);
        grads[2].add_(logit_grad.sum(0));
      }
    }
    context->save_for_backward(grads);
    return total / hidden.size(0);
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const variable_list grads = context->get_saved_variables();
    const Tensor factor = upstream[0] / grads[0].size(0);
    return {grads[0] * factor, grads[1] * factor, grads[2] * factor, Tensor(), Tensor()};
  }
};

}  // namespace

Tensor head_loss(const HeadLossInput& input, int64_t chunk_rows) {
  const auto& [hidden, weight, bias, targets] = input;
  TORCH_CHECK(hidden.dim() == 2 && targets.dim() == 1 && hidden.size(0) == targets.size(0),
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
