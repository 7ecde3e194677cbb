#include "dalle/kernels/cpu/residual.h"

#include <cmath>

#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/residual.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dalle::HWY_NAMESPACE {
namespace {

HWY_INLINE void forward_row(ResidualProblem problem, int64_t row, float* normed) {
  const int64_t width = problem.rows.width;
  float* sum = problem.sum + row * width;
  Vector total = hn::Zero(kFloats);
  for_each_place(width, [&](auto place) HWY_ATTR {
    const Vector value =
        hn::MulAdd(place.load(problem.branch + row * width), place.load(problem.scale),
                   place.load(problem.stream + row * width));
    place.store(value, sum);
    total = hn::Add(total, value);
  });
  const float mean = sum_of(total) / static_cast<float>(width);
  Vector squares = hn::Zero(kFloats);
  for_each_place(width, [&](auto place) HWY_ATTR {
    const Vector centred = hn::Sub(place.load(sum, mean), broadcast(mean));
    squares = hn::MulAdd(centred, centred, squares);
  });
  const float sharpness =
      1 / std::sqrt(sum_of(squares) / static_cast<float>(width) + problem.epsilon);
  for_each_place(width, [&](auto place) HWY_ATTR {
    const Vector unit = hn::Mul(hn::Sub(place.load(sum), broadcast(mean)), broadcast(sharpness));
    place.store(hn::MulAdd(unit, place.load(problem.weight), place.load(problem.bias)),
                normed + row * width);
  });
  problem.moments[2 * row] = mean;
  problem.moments[2 * row + 1] = sharpness;
}

HWY_INLINE void backward_row(ResidualProblem problem, ResidualGrads grads, int64_t row,
                             float* parameter_grads) {
  const int64_t width = problem.rows.width;
  const int64_t first = row * width;
  const Vector mean = broadcast(problem.moments[2 * row]);
  const Vector sharpness = broadcast(problem.moments[2 * row + 1]);
  Vector total = hn::Zero(kFloats);
  Vector along_unit = hn::Zero(kFloats);
  for_each_place(width, [&](auto place) HWY_ATTR {
    const Vector unit = hn::Mul(hn::Sub(place.load(problem.sum + first), mean), sharpness);
    const Vector upstream = place.load(grads.normed + first);
    const Vector unit_grad = hn::Mul(upstream, place.load(problem.weight));
    total = hn::Add(total, unit_grad);
    along_unit = hn::MulAdd(unit_grad, unit, along_unit);
    place.add(hn::Mul(upstream, unit), parameter_grads + width);
    place.add(upstream, parameter_grads + 2 * width);
  });
  const Vector offset = broadcast(sum_of(total) / static_cast<float>(width));
  const Vector slope = broadcast(sum_of(along_unit) / static_cast<float>(width));
  for_each_place(width, [&](auto place) HWY_ATTR {
    const Vector unit = hn::Mul(hn::Sub(place.load(problem.sum + first), mean), sharpness);
    const Vector centred_grad = hn::NegMulAdd(
        unit, slope,
        hn::MulSub(place.load(grads.normed + first), place.load(problem.weight), offset));
    const Vector grad = hn::MulAdd(centred_grad, sharpness, place.load(grads.sum + first));
    place.store(grad, grads.stream + first);
    place.store(hn::Mul(grad, place.load(problem.scale)), grads.branch + first);
    place.add(hn::Mul(grad, place.load(problem.branch + first)), parameter_grads);
  });
}

void forward_rows(const ResidualProblem& problem, float* normed) {
  parallel_rows(problem.rows, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      forward_row(problem, row, normed);
    }
  });
}

void backward_rows(const ResidualProblem& problem, const ResidualGrads& grads) {
  sum_over_rows({.count = problem.rows.count, .width = 3 * problem.rows.width}, grads.parameters,
                [&](int64_t row, float* sums)
                    HWY_ATTR { backward_row(problem, grads, row, sums); });
}

}  // namespace
}  // namespace dalle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dalle {

HWY_EXPORT(forward_rows);
HWY_EXPORT(backward_rows);

void residual_forward(const ResidualProblem& problem, float* normed) {
  HWY_DYNAMIC_DISPATCH(forward_rows)(problem, normed);
}

void residual_backward(const ResidualProblem& problem, const ResidualGrads& grads) {
  HWY_DYNAMIC_DISPATCH(backward_rows)(problem, grads);
}

}  // namespace dalle
#endif
