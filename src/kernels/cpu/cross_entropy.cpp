#include "dalle/kernels/cpu/cross_entropy.h"

#include <cmath>

#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dalle::HWY_NAMESPACE {
namespace {

// Leaves the row as unnormalised probabilities, and returns their sum.
HWY_INLINE float score_row(const CrossEntropyProblem& problem, int64_t row) {
  const int64_t classes = problem.rows.width;
  const float* bias = problem.bias;
  float* logits = problem.logits + row * classes;
  for_each_place(classes, [&](auto place) HWY_ATTR { place.add(place.load(bias), logits); });
  const float largest = largest_in(logits, classes);
  const float shortfall = largest - logits[problem.targets[row]];
  const float sum = exponentiate(logits, classes, largest);
  problem.losses[row] = std::log(sum) + shortfall;
  return sum;
}

void score_rows(const CrossEntropyProblem& problem) {
  if (problem.bias_grad == nullptr) {
    parallel_rows(problem.rows, [&](int64_t begin, int64_t end) HWY_ATTR {
      for (int64_t row = begin; row < end; ++row) {
        score_row(problem, row);
      }
    });
    return;
  }
  sum_over_rows(problem.rows, problem.bias_grad, [&](int64_t row, float* bias_grad) HWY_ATTR {
    float* weights = problem.logits + row * problem.rows.width;
    const float sum = score_row(problem, row);
    weights[problem.targets[row]] -= sum;
    const Vector share = broadcast(1 / sum);
    for_each_place(problem.rows.width, [&](auto place) HWY_ATTR {
      const Vector grad = hn::Mul(place.load(weights), share);
      place.store(grad, weights);
      place.add(grad, bias_grad);
    });
  });
}

}  // namespace
}  // namespace dalle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dalle {

HWY_EXPORT(score_rows);

void cross_entropy(const CrossEntropyProblem& problem) {
  HWY_DYNAMIC_DISPATCH(score_rows)(problem);
}

}  // namespace dalle
#endif
