#include "autograd.h"

namespace dalle {
namespace {

struct HeldKernel : torch::CustomClassHolder {
  LinearKernel kernel;

  Tensor run(const Tensor& input, bool backwards) const {
    Tensor output = torch::empty(input.sizes(), input.options());
    kernel(floats_of(input.contiguous()), floats_of(output), backwards);
    return output;
  }
};

struct LinearMap : torch::autograd::Function<LinearMap> {
  static Tensor forward(AutogradContext* context, const Tensor& input,
                        const c10::intrusive_ptr<HeldKernel>& held) {
    keep(context, held);
    return held->run(input, /*backwards=*/false);
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const auto held = kept<HeldKernel>(context);
    return {held->run(upstream[0], /*backwards=*/true), Tensor()};
  }
};

}  // namespace

Tensor apply_linear_kernel(const Tensor& input, LinearKernel kernel) {
  auto held = c10::make_intrusive<HeldKernel>();
  held->kernel = std::move(kernel);
  return torch::GradMode::is_enabled() ? LinearMap::apply(input, held)
                                       : held->run(input, /*backwards=*/false);
}

}  // namespace dalle
