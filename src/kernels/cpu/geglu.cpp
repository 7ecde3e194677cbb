#include "dalle/kernels/cpu/geglu.h"

#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/geglu.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dalle::HWY_NAMESPACE {
namespace {

struct Normal {
  Vector cumulative;
  Vector density;
};

// Abramowitz and Stegun's 7.1.26, as in LibTorch's own GELU. Both values share one exponential.
HWY_INLINE Normal standard_normal(Vector x) {
  const Vector bell = exp_nonpositive(hn::Mul(hn::Mul(x, x), broadcast(-0.5F)));
  const Vector t = hn::Div(
      broadcast(1), hn::MulAdd(hn::Abs(x), broadcast(0.3275911F * 0.70710678F), broadcast(1)));
  Vector series = broadcast(1.061405429F / 2);
  for (const float coefficient : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::MulAdd(series, t, broadcast(coefficient / 2));
  }
  const Vector tail = hn::Mul(hn::Mul(series, t), bell);
  return {.cumulative = hn::IfThenElse(hn::Lt(x, broadcast(0)), tail, hn::Sub(broadcast(1), tail)),
          .density = hn::Mul(bell, broadcast(0.39894228F))};
}

void forward_rows(const GegluProblem& problem, float* output) {
  parallel_rows(problem.rows, [&](int64_t begin, int64_t end) HWY_ATTR {
    const int64_t width = problem.rows.width;
    const float* bias = problem.bias;
    for (int64_t row = begin; row < end; ++row) {
      const float* input = problem.input + 2 * row * width;
      float* result = output + row * width;
      for_each_place(width, [&](auto place) HWY_ATTR {
        const Vector value = hn::Add(place.load(input), place.load(bias));
        const Vector gate = hn::Add(place.load(input + width), place.load(bias + width));
        place.store(hn::Mul(hn::Mul(value, gate), standard_normal(gate).cumulative), result);
      });
    }
  });
}

void backward_rows(const GegluProblem& problem, const GegluGrads& grads) {
  const Rows inputs{.count = problem.rows.count, .width = 2 * problem.rows.width};
  sum_over_rows(inputs, grads.bias, [&](int64_t row, float* bias_grad) HWY_ATTR {
    const int64_t width = problem.rows.width;
    const float* bias = problem.bias;
    const float* input = problem.input + 2 * row * width;
    const float* output_grad = grads.output + row * width;
    float* input_grad = grads.input + 2 * row * width;
    for_each_place(width, [&](auto place) HWY_ATTR {
      const Vector value = hn::Add(place.load(input), place.load(bias));
      const Vector gate = hn::Add(place.load(input + width), place.load(bias + width));
      const Normal normal = standard_normal(gate);
      const Vector upstream = place.load(output_grad);
      const Vector value_grad = hn::Mul(hn::Mul(upstream, gate), normal.cumulative);
      const Vector gate_grad =
          hn::Mul(hn::Mul(upstream, value), hn::MulAdd(gate, normal.density, normal.cumulative));
      place.store(value_grad, input_grad);
      place.store(gate_grad, input_grad + width);
      place.add(value_grad, bias_grad);
      place.add(gate_grad, bias_grad + width);
    });
  });
}

}  // namespace
}  // namespace dalle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dalle {

HWY_EXPORT(forward_rows);
HWY_EXPORT(backward_rows);

void geglu_forward(const GegluProblem& problem, float* output) {
  HWY_DYNAMIC_DISPATCH(forward_rows)(problem, output);
}

void geglu_backward(const GegluProblem& problem, const GegluGrads& grads) {
  HWY_DYNAMIC_DISPATCH(backward_rows)(problem, grads);
}

}  // namespace dalle
#endif
