#include "dalle/ops/geglu.h"

#include "autograd.h"
#include "dalle/kernels/cpu/geglu.h"

namespace dalle {
namespace {

GegluProblem problem_of(const Tensor& x, const Tensor& bias) {
  return {.rows = {.count = rows_of(x).count, .width = x.size(-1) / 2},
          .input = floats_of(x),
          .bias = floats_of(bias)};
}

Tensor run_forward(const Tensor& x, const Tensor& bias) {
  std::vector<int64_t> shape = x.sizes().vec();
  shape.back() /= 2;
  Tensor output = torch::empty(shape, x.options());
  geglu_forward(problem_of(x, bias), floats_of(output));
  return output;
}

struct Geglu : torch::autograd::Function<Geglu> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& bias) {
    context->save_for_backward({x, bias});
    return run_forward(x, bias);
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const variable_list saved = context->get_saved_variables();
    variable_list grads{torch::empty_like(saved[0]), torch::empty_like(saved[1])};
    geglu_backward(problem_of(saved[0], saved[1]), {.output = floats_of(upstream[0].contiguous()),
                                                    .input = floats_of(grads[0]),
                                                    .bias = floats_of(grads[1])});
    return grads;
  }
};

}  // namespace

Tensor fused_geglu(const Tensor& x, const Tensor& bias) {
  TORCH_CHECK(x.size(-1) % 2 == 0 && bias.numel() == x.size(-1),
              "geglu: expected an even width and a bias of that width, got ", x.sizes(), " and ",
              bias.sizes());
  return torch::GradMode::is_enabled() ? Geglu::apply(x.contiguous(), bias)
                                       : run_forward(x.contiguous(), bias);
}

Tensor plain_geglu(const Tensor& x) {
  const std::vector<Tensor> halves = x.chunk(2, -1);
  return halves[0] * torch::gelu(halves[1]);
}

}  // namespace dalle
