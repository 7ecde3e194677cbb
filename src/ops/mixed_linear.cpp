#include "ops/autograd.h"
#include "ops/linear.h"
#include "ops/weight_copies.h"

namespace dalle {
namespace {

struct MixedLinear : torch::autograd::Function<MixedLinear> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight,
                        const std::optional<Tensor>& bias) {
    const Tensor narrow = weight_in(weight, x.scalar_type());
    context->save_for_backward({x, narrow, weight, bias.value_or(Tensor())});
    at::DimVector shape(x.sizes());
    shape.back() = weight.size(0);
    Tensor output = torch::empty(shape, x.options());
    Tensor rows = output.view({-1, weight.size(0)});
    if (bias) {
      torch::addmm_out(rows, bias->to(x.scalar_type()), x.view({-1, x.size(-1)}), narrow.t());
    } else {
      torch::mm_out(rows, x.view({-1, x.size(-1)}), narrow.t());
    }
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const variable_list saved = context->get_saved_variables();
    const Tensor& x = saved[0];
    const Tensor grad = upstream[0].reshape({-1, upstream[0].size(-1)});
    const WeightGradient weight(saved[2]);
    if (weight.tensor().defined()) {
      multiply_widening(weight.tensor(), grad.t(), x.view({-1, x.size(-1)}), weight.accumulates());
    }
    const bool has_bias = saved[3].defined() && saved[3].requires_grad();
    return {x.requires_grad() ? grad.mm(saved[1]).view(x.sizes()) : Tensor(), weight.for_autograd(),
            has_bias ? grad.sum(0, /*keepdim=*/false, torch::kFloat) : Tensor()};
  }
};

struct FrozenLinear : torch::autograd::Function<FrozenLinear> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight) {
    context->save_for_backward({weight});
    return multiply_rows(x, weight.t());
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    return {multiply_rows(upstream[0], context->get_saved_variables()[0]), Tensor()};
  }
};

}  // namespace

Tensor multiply_rows(const Tensor& x, const Tensor& matrix) {
  at::DimVector shape(x.sizes());
  shape.back() = matrix.size(1);
  Tensor output = torch::empty(shape, x.options());
  multiply_into(output.view({-1, matrix.size(1)}), x.contiguous().view({-1, matrix.size(0)}),
                matrix.to(x.scalar_type()));
  return output;
}

Tensor frozen_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const torch::ScalarType type = AutocastScope::current_type(x.device());
  const Tensor output = FrozenLinear::apply(x.to(type), weight);
  return bias.defined() ? output + bias.to(type) : output;
}

Tensor mixed_linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
                    torch::ScalarType type) {
  return MixedLinear::apply(x.to(type).contiguous(), weight, if_defined(bias));
}

void multiply_widening(const Tensor& result, const Tensor& left, const Tensor& right, bool adds) {
  if (result.scalar_type() == left.scalar_type()) {
    multiply_into(result, left, right, adds);
    return;
  }
  if (result.is_cuda() && has_kernel(Op::kLinear, result)) {
    Tensor output = result;
    torch::addmm_out(output, result, left, right, result.scalar_type(), adds ? 1 : 0);
    return;
  }
  // The sum could pass fp16's range, and for the head's loss scaling comes too late to help. The
  // product's own factor is applied before its result is rounded.
  const double headroom = left.scalar_type() == torch::kHalf ? 64 : 1;
  const Tensor product =
      torch::empty(result.sizes(), left.options()).addmm_(left, right, 0, 1 / headroom);
  if (adds) {
    result.add_(product.to(result.scalar_type()), headroom);
  } else if (result.copy_(product); headroom != 1) {
    result.mul_(headroom);
  }
}

}  // namespace dalle
