#include "dalle/ops/residual.h"

#include "autograd.h"
#include "dalle/kernels/cpu/residual.h"

namespace dalle {
namespace {

constexpr float kNormEpsilon = 1e-5F;  // LibTorch's default

// What the backward pass reads, by place in a list.
enum Kept : uint8_t { kBranch, kScale, kWeight, kSum, kMoments };

ResidualProblem problem_of(const variable_list& kept) {
  return {.rows = rows_of(kept[kSum]),
          .branch = floats_of(kept[kBranch]),
          .scale = floats_of(kept[kScale]),
          .weight = floats_of(kept[kWeight]),
          .epsilon = kNormEpsilon,
          .sum = floats_of(kept[kSum]),
          .moments = floats_of(kept[kMoments])};
}

struct AddAndNorm : torch::autograd::Function<AddAndNorm> {
  // Without a context, nothing is kept.
  static variable_list forward(AutogradContext* context, const Tensor& stream, const Tensor& branch,
                               const Tensor& scale, const Tensor& weight, const Tensor& bias) {
    const variable_list kept{branch, scale, weight, torch::empty_like(stream),
                             torch::empty({rows_of(stream).count, 2}, stream.options())};
    const Tensor normed = torch::empty_like(stream);
    ResidualProblem problem = problem_of(kept);
    problem.stream = floats_of(stream);
    problem.bias = floats_of(bias);
    residual_forward(problem, floats_of(normed));
    if (context != nullptr) {
      context->save_for_backward(kept);
    }
    return {kept[kSum], normed};
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const variable_list kept = context->get_saved_variables();
    const Tensor stream_grad = torch::empty_like(kept[kSum]);
    const Tensor branch_grad = torch::empty_like(kept[kSum]);
    const Tensor parameter_grads = torch::empty({3, stream_grad.size(-1)}, stream_grad.options());
    residual_backward(problem_of(kept), {.sum = floats_of(upstream[0].contiguous()),
                                         .normed = floats_of(upstream[1].contiguous()),
                                         .stream = floats_of(stream_grad),
                                         .branch = floats_of(branch_grad),
                                         .parameters = floats_of(parameter_grads)});
    return {stream_grad, branch_grad, parameter_grads[0], parameter_grads[1], parameter_grads[2]};
  }
};

}  // namespace

NormedStream add_and_norm(const ResidualInput& input) {
  if (!suits_cpu_kernels(input.stream) || !suits_cpu_kernels(input.branch)) {
    return plain_add_and_norm(input);
  }
  const auto& [stream, branch, scale, weight, bias] = input;
  const int64_t width = stream.size(-1);
  TORCH_CHECK(stream.sizes() == branch.sizes() && scale.numel() == width &&
                  weight.numel() == width && bias.numel() == width,
              "add_and_norm: expected two tensors of one shape and three of their width, got ",
              stream.sizes(), ", ", branch.sizes(), ", ", scale.sizes(), ", ", weight.sizes(),
              " and ", bias.sizes());
  const variable_list results =
      torch::GradMode::is_enabled()
          ? AddAndNorm::apply(stream.contiguous(), branch.contiguous(), scale, weight, bias)
          : AddAndNorm::forward(nullptr, stream.contiguous(), branch.contiguous(), scale, weight,
                                bias);
  return {.stream = results[0], .normed = results[1]};
}

NormedStream plain_add_and_norm(const ResidualInput& input) {
  const Tensor sum = input.stream.addcmul(input.branch, input.scale);
  return {.stream = sum,
          .normed = torch::layer_norm(sum, sum.size(-1), input.norm_weight, input.norm_bias)};
}

}  // namespace dalle
